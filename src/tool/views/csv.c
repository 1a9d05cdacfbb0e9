#include "tool/views/csv.h"

#include <inttypes.h>
#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/ranking.h"
#include "tool/util/escape.h"

/* A spreadsheet runs a cell that starts like a formula, quoted or not, unless ' comes first. */
static void add_text(struct buffer *output, const char *text, char terminator)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    text = buffer_string(&plain);
    char first = text[strspn(text, " ")];
    bool is_quoted = text[strcspn(text, ",;\" ")] != '\0';
    buffer_add_string(output, is_quoted ? "\"" : "");
    buffer_add_string(output, first && strchr("=+-@", first) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            buffer_add_byte(output, '"');
        buffer_add_byte(output, *text);
    }
    buffer_format(output, "%s%c", is_quoted ? "\"" : "", terminator);
    buffer_free(&plain);
}

void csv_write(const struct profile *profile, const struct export_options *options,
               struct buffer *output)
{
    struct grouping_key key = { options->with_lines ? BY_LINE : BY_FUNCTION };
    struct ranking ranking = ranking_create(profile, key, RANK_BY_SELF);
    bool has_calls = tally_counts_calls(profile) && !options->with_lines;
    buffer_format(output, "%s,self,total,%smetric,unit,module,%s\n", grouping_title(key),
                  has_calls ? "calls," : "", options->with_lines ? "function" : "file");
    VECTOR_EACH(&ranking.rows, row) {
        const struct function *function = &profile->functions.items[row->function];
        add_text(output, row->name, ',');
        buffer_format(output, "%" PRId64 ",%" PRId64 ",", row->cost.self, row->cost.total);
        if (has_calls)
            buffer_format(output, "%" PRId64 ",", row->cost.calls);
        add_text(output, metrics_name(profile, profile->default_metric), ',');
        add_text(output, metrics_unit(profile, profile->default_metric), ',');
        add_text(output, profile_string(profile, profile->modules.items[function->module].name),
                 ',');
        add_text(output,
                 profile_string(profile, options->with_lines ? function->name : function->file),
                 '\n');
    }
    ranking_free(&ranking);
}
