/* What the fuzzers of the profile formats share. */
#ifndef TESTS_FUZZ_FORMAT_FUZZ_H
#define TESTS_FUZZ_FORMAT_FUZZ_H

#include "tool/formats/load.h"
#include "tool/model/validate.h"
#include "tool/views/svg.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Whatever is read must be valid, and fit for every writer. */
static inline int fuzz_load(const uint8_t *bytes, size_t size)
{
    static format_writer *const writers[] = { folded_write,     pprof_write,   callgrind_write,
                                              speedscope_write, firefox_write, svg_write };
    struct error error = { 0 };
    struct profile *profile = load_bytes(bytes, size, NULL, &error);
    if (profile ? !profile_validate(profile, &error) : !error.message[0])
        abort();
    if (profile && profile->metrics.count) {
        struct export_options options = { profile->default_metric, size % 7 == 0 };
        struct buffer output = { 0 };
        writers[size % COUNT_OF(writers)](profile, &options, &output);
        buffer_free(&output);
    }
    profile_free(profile);
    return 0;
}

/* Keeps the fuzzer to one format's files. */
static inline int fuzz_format(format_detector *detect, const uint8_t *bytes, size_t size)
{
    return detect(&(struct format_input){ (const char *)bytes, size }) ? fuzz_load(bytes, size)
                                                                       : -1;
}

#endif
