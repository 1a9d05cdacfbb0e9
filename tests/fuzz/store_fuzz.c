/* Input without the magic number is taken as a block's contents, to get past the checksums. What
 * is accepted goes through every report. */
#include "tool/analysis/merge.h"
#include "tool/analysis/selection.h"
#include "tool/model/builder.h"
#include "tool/model/validate.h"
#include "tool/store/blocks.h"
#include "tool/store/store.h"
#include "tool/views/diff.h"
#include "tool/views/info.h"
#include "tool/views/report.h"
#include "tool/views/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void show(const struct profile *profile, size_t choice)
{
    static struct terminal terminal = { .columns = 60 };
    terminal.stream = terminal.stream ? terminal.stream : fopen("/dev/null", "w");
    struct error error;
    info_print(&terminal, profile);
    info_print_json(terminal.stream, profile);
    summary_print(terminal.stream, profile, "x");
    struct profile *shown =
        selection_derive(profile, &(struct selection){ .frames = choice % 4 }, &error);
    if (!shown)
        return;
    struct grouping_key key = { choice % BY_KIND_COUNT, "op" };
    for (enum report_shape shape = REPORT_FLAT; shape <= REPORT_PEEK; shape++) {
        struct report_options options = { .shape = shape,
                                          .has_key = shape != REPORT_PEEK,
                                          .key = key,
                                          .limit = (int64_t)(choice % 5) - 1,
                                          .peek = ".",
                                          .is_json = choice % 7 == 0 };
        report_print(&terminal, shown, &options, &error);
    }
    struct comparison comparison =
        comparison_create((const struct profile *[]){ profile, shown },
                          (const struct profile *[]){ profile, profile }, key, choice % 2);
    diff_print(&terminal, &comparison, 0);
    comparison_free(&comparison);
    profile_free(shown);
}

static void merge_and_store(const struct profile *profile)
{
    struct merger merger = { 0 };
    struct error error;
    bool is_merged = true;
    for (int i = 0; i < 2 && is_merged; i++)
        is_merged = merger_add(&merger, profile, &error);
    if (is_merged && merger_finish(&merger, &error)) {
        struct buffer file = { 0 };
        struct profile *again = builder_create();
        store_encode(merger.sum, &file);
        if (!store_read(file.bytes, file.size, again, &error) ||
            again->notes.count != merger.sum->notes.count)
            abort();
        profile_free(again);
        buffer_free(&file);
    }
    merger_free(&merger);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer file = { 0 };
    if (store_detect(bytes, size)) {
        buffer_add(&file, bytes, size);
    } else {
        blocks_add_header(&file);
        blocks_add(&file, NULL, bytes, size);
    }
    struct profile *profile = builder_create();
    struct error error;
    if (store_read(file.bytes, file.size, profile, &error) && builder_finish(profile, &error)) {
        if (!profile_validate(profile, &error))
            abort();
        show(profile, size);
        merge_and_store(profile);
    }
    profile_free(profile);
    buffer_free(&file);
    return 0;
}
