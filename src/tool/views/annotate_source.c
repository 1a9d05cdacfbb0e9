#include "tool/views/annotate_parts.h"

static void print_file(const struct annotation *annotation, const struct listing_file *file)
{
    size_t count = file->lines.count;
    int64_t *totals = memory_allocate(count, sizeof *totals);
    for (size_t i = 0; i < count; i++)
        totals[i] = file->lines.items[i].cost.total;
    bool *is_shown = annotate_choose_rows(annotation, totals, count);
    is_shown[0] = true;
    int digits = snprintf(NULL, 0, "%u", file->lines.items[count - 1].number);

    struct annotate_row row = annotate_row_of_titles(annotation);
    annotate_row_add(&row, STYLE_BOLD, "%s", *file->source->path ? file->source->path : "line");
    annotate_row_print(&row);
    for (size_t next = 0; next < count;) {
        const struct listing_line *line = &file->lines.items[next];
        row = annotate_row_start(annotation, line->cost);
        if (is_shown[next]) {
            annotate_row_add(&row, STYLE_DIM, "%*u  ", digits, line->number);
            annotate_row_add(&row, annotate_heat(annotation, line->cost.total), "%s",
                             line->text ? line->text : "");
            next++;
        } else {
            annotate_add_gap(&row, is_shown, count, &next, "line");
        }
        annotate_row_print(&row);
    }
    free(is_shown);
    free(totals);
}

void annotate_print_source(const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    VECTOR_EACH(&listing->files, file) {
        fputc('\n', annotation->terminal->stream);
        print_file(annotation, file);
    }
    if (listing->files.count && listing->without_line.total) {
        struct annotate_row row = annotate_row_start(annotation, listing->without_line);
        annotate_row_add(&row, STYLE_DIM, "(no line is known)");
        annotate_row_print(&row);
    }
}
