#include "tool/formats/format.h"

#include <string.h>

#include "tool/store/store.h"

static bool chiri_detect(const struct format_input *input)
{
    return store_detect(input->bytes, input->size);
}

static bool chiri_read(const struct format_input *input, struct profile *profile,
                       struct error *error)
{
    if (input->options->skips_events)
        return store_read_without_events(input->bytes, input->size, profile, error);
    return store_read(input->bytes, input->size, profile, error);
}

/* In the order of detection: those with a signature first, and the most lenient last. */
static const struct format formats[] = {
    { "chiri", chiri_detect, chiri_read },
    { "perf.data", perf_data_detect, perf_data_read },
    { "gperftools CPU", gperftools_cpu_detect, gperftools_cpu_read },
    { "jemalloc", jemalloc_detect, jemalloc_read },
    { "JFR", jfr_detect,
      .refusal = "it is a Java Flight Recorder (JFR) file, which chiri does not read; convert it "
                 "to pprof or folded stacks, as async-profiler's jfrconv does" },
    { "heaptrack", heaptrack_detect,
      .refusal = "it is a heaptrack file, which chiri does not read; convert it to folded stacks "
                 "with heaptrack_print -F, or record with chiri record -m heap" },
    { "Massif", massif_detect,
      .refusal = "it is the output of Valgrind's Massif, which chiri does not read; use ms_print, "
                 "or record with chiri record -m heap" },
    { "firefox", firefox_detect, firefox_read, firefox_write },
    { "speedscope", speedscope_detect, speedscope_read, speedscope_write },
    { "Chrome trace", chrome_trace_detect,
      .refusal = "it is a Chrome trace (Trace Event Format), which chiri does not read; open it in "
                 "Perfetto, or give chiri a .cpuprofile" },
    { "cpuprofile", cpuprofile_detect, cpuprofile_read },
    { "StackProf", stackprof_detect, stackprof_read },
    { "pprof", pprof_detect, pprof_read, pprof_write, .is_binary = true },
    { "gperftools heap", gperftools_heap_detect, gperftools_heap_read },
    { "Go text", go_text_detect, go_text_read },
    { "callgrind", callgrind_detect, callgrind_read, callgrind_write, .has_edges = true },
    { "perf script", perf_script_detect, perf_script_read },
    { "folded", folded_detect, folded_read, folded_write },
};

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

const struct format *format_detect(const struct format_input *input)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].detect && formats[i].detect(input))
            return &formats[i];
    }
    return NULL;
}

void format_list(bool written, struct buffer *output)
{
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (written ? !formats[i].write : !formats[i].read)
            continue;
        buffer_format(output, "%s%s", separator, formats[i].name);
        separator = ", ";
    }
}
