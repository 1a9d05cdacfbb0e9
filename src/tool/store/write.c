/* The profile is copied in the order in which it is written. That numbers its items by first use,
 * so each block needs only those before it, and a file that is cut still holds whole samples. */
#include "tool/model/builder.h"
#include "tool/model/spans.h"
#include "tool/store/blocks.h"
#include "tool/store/runs.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

/* Blocks double in size, so that a cut loses at most about half of what came before it. */
enum { FIRST_BLOCK_SAMPLES = 4, MOST_BLOCK_ROWS = 1 << 16, MOST_BLOCK_ATTACHED_BYTES = 1 << 22 };

struct writer {
    struct copier copier;
    size_t written[SCHEMA_TABLE_COUNT];
    struct buffer block;
    struct buffer *output;
    ZSTD_CCtx *compressor;
};

static void add_new_rows(struct writer *writer)
{
    for (enum schema_table table = SCHEMA_STRINGS; table < SCHEMA_TABLE_COUNT; table++) {
        size_t first = GREATER(writer->written[table], schemas[table].has_blank_row);
        writer->written[table] = schema_count(writer->copier.to, table);
        if (first < writer->written[table])
            runs_write(&writer->block, writer->copier.to, table, first, writer->written[table]);
    }
}

static void add_run(struct writer *writer, enum run_tag tag, size_t first, size_t end)
{
    add_new_rows(writer);
    runs_write(&writer->block, writer->copier.to, tag, first, end);
}

static void end_block(struct writer *writer)
{
    add_new_rows(writer);
    if (writer->block.size > 0)
        blocks_add(writer->output, writer->compressor, writer->block.bytes, writer->block.size);
    buffer_resize(&writer->block, 0);
}

static void write_description(struct writer *writer)
{
    struct copier *copier = &writer->copier;
    const struct profile *from = copier->from;
    struct profile *to = copier->to;
    VECTOR_EACH(&from->metrics, metric) {
        string_id name = copier_string(copier, metric->name);
        VECTOR_PUSH(&to->metrics,
                    (struct metric){ name, copier_string(copier, metric->unit), metric->flags });
    }
    VECTOR_EACH(&from->facts, fact)
        VECTOR_PUSH(&to->facts, copier_fact(copier, *fact));
    VECTOR_EACH(&from->notes, note)
        VECTOR_PUSH(&to->notes, (struct note){ copier_string(copier, note->text), note->level });
    to->architecture = from->architecture;
    to->default_metric = from->default_metric;
    to->timeline_metric = from->timeline_metric;
    to->has_edges_only = from->has_edges_only;
    add_run(writer, RUN_SETTINGS, 0, 1);
}

static void write_samples(struct writer *writer)
{
    struct copier *copier = &writer->copier;
    const struct profile *from = copier->from;
    size_t block_end = FIRST_BLOCK_SAMPLES;
    for (size_t i = 0; i < from->samples.count; i++) {
        if (i == block_end) {
            end_block(writer);
            block_end += LESSER(block_end, MOST_BLOCK_ROWS);
        }
        VECTOR_PUSH(&copier->to->samples, copier_sample(copier, from->samples.items[i]));
    }
    for (size_t i = 0; i < from->edges.count; i++) {
        if (i % MOST_BLOCK_ROWS == 0)
            end_block(writer);
        struct edge edge = from->edges.items[i];
        edge.caller = copier_frame(copier, edge.caller);
        edge.callee = copier_function(copier, edge.callee);
        VECTOR_PUSH(&copier->to->edges, edge);
    }
    add_run(writer, RUN_SAMPLES_END, 0, 0);
    end_block(writer);
}

static void write_code(struct writer *writer)
{
    struct copier *copier = &writer->copier;
    size_t count = copier->from->code.count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t bytes = 0; end < count && bytes < MOST_BLOCK_ATTACHED_BYTES; end++) {
            VECTOR_PUSH(&copier->to->code, copier_code(copier, copier->from->code.items[end]));
            bytes += copier->from->code.items[end].size;
        }
        add_run(writer, RUN_CODE, first, end);
        end_block(writer);
    }
}

static void write_sources(struct writer *writer)
{
    struct copier *copier = &writer->copier;
    size_t count = copier->from->sources.count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t bytes = 0; end < count && bytes < MOST_BLOCK_ATTACHED_BYTES; end++) {
            struct source source = copier_source(copier, copier->from->sources.items[end]);
            VECTOR_PUSH(&copier->to->sources, source);
            bytes += source.text ? source.size : 0;
        }
        add_run(writer, RUN_SOURCES, first, end);
        end_block(writer);
    }
}

static void end_block_if_full(struct writer *writer, size_t row)
{
    if (row % MOST_BLOCK_ROWS == MOST_BLOCK_ROWS - 1)
        end_block(writer);
}

static void write_timeline(struct writer *writer)
{
    struct copier *copier = &writer->copier;
    VECTOR_EACH(&copier->from->markers, marker)
        end_block_if_full(writer,
                          VECTOR_PUSH(&copier->to->markers, copier_marker(copier, *marker)));
    VECTOR_EACH(&copier->from->points, point)
        end_block_if_full(writer, VECTOR_PUSH(&copier->to->points, copier_point(copier, *point)));
    /* Samples keep their numbers, so events need no copy. */
    size_t count = copier->from->events.count;
    for (size_t first = 0; first < count; first += MOST_BLOCK_ROWS) {
        end_block(writer);
        runs_write(&writer->block, copier->from, SCHEMA_EVENTS, first,
                   LESSER(first + MOST_BLOCK_ROWS, count));
    }
}

void store_encode(const struct profile *profile, struct buffer *output)
{
    struct profile *copy = builder_create();
    struct writer writer = { .copier = copier_create(profile, copy),
                             .output = output,
                             .compressor = ZSTD_createCCtx() };
    /* Borrowed: samples and edges keep their order. */
    copy->sample_values.items = profile->sample_values.items;
    copy->edge_values.items = profile->edge_values.items;

    blocks_add_header(output);
    write_description(&writer);
    write_samples(&writer);
    spans_copy(&writer.copier, 0);
    end_block(&writer);
    write_code(&writer);
    write_sources(&writer);
    write_timeline(&writer);
    add_run(&writer, RUN_END, 0, 0);
    end_block(&writer);

    copy->sample_values.items = copy->edge_values.items = NULL;
    ZSTD_freeCCtx(writer.compressor);
    buffer_free(&writer.block);
    copier_free(&writer.copier);
    profile_free(copy);
}

bool store_save(const struct profile *profile, const char *path, struct error *error)
{
    struct buffer file = { 0 };
    store_encode(profile, &file);
    bool is_saved = file_write(path, file.bytes, file.size, FILE_KEEP_OLD, error);
    buffer_free(&file);
    return is_saved;
}
