/* The table of profile formats. A format is a row, with its reader and writer in files of their
 * own; docs/formats.md says what each keeps. */
#ifndef TOOL_FORMATS_FORMAT_H
#define TOOL_FORMATS_FORMAT_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

struct load_options {
    /* The executable, for a format that stores addresses and does not find it; or NULL. */
    const char *binary;
    /* When the profile was written, or 0: a binary that is newer cannot be the one that ran.
     * load_file() sets it. */
    int64_t written_ns;
    bool prints_code;  /* machine code goes into no file, so any binary that is named may give it */
    bool skips_events; /* the caller shows no timeline, so a reader may leave it out */
};

/* A file's contents, decompressed. Text has lost its byte-order mark. */
struct format_input {
    const char *bytes;
    size_t size;
    const struct load_options *options;
};

struct export_options {
    uint32_t metric; /* the one to write, or the default in a format that holds several */
    bool with_lines; /* where frames are only names, append :LINE */
};

/* May be given only the first part of a file. */
typedef bool format_detector(const struct format_input *input);
/* Fills a profile from builder_create(). The error names the place, but not the file. */
typedef bool format_reader(const struct format_input *input, struct profile *profile,
                           struct error *error);
typedef void format_writer(const struct profile *profile, const struct export_options *options,
                           struct buffer *output);

struct format {
    const char *name;
    format_detector *detect; /* NULL, as is `read`, for a format that is only written */
    format_reader *read;
    format_writer *write; /* NULL for a format that is only read */
    bool is_binary;       /* what is written would garble a terminal */
    bool has_edges;       /* it can hold the calls of a profile that has no stacks */
    /* For a format that is known but not read: what the file is, and what to do. */
    const char *refusal;
};

/* NULL when there is none. */
const struct format *format_named(const char *name);
const struct format *format_detect(const struct format_input *input);

/* Appends the names of the formats that are written, or of those that are read, with commas. */
void format_list(bool written, struct buffer *output);

format_detector callgrind_detect, cpuprofile_detect, firefox_detect, folded_detect, go_text_detect,
    gperftools_cpu_detect, gperftools_heap_detect, jemalloc_detect, perf_data_detect,
    perf_script_detect, pprof_detect, speedscope_detect, stackprof_detect;
format_detector chrome_trace_detect, heaptrack_detect, jfr_detect, massif_detect;
format_reader callgrind_read, cpuprofile_read, firefox_read, folded_read, go_text_read,
    gperftools_cpu_read, gperftools_heap_read, jemalloc_read, perf_data_read, perf_script_read,
    pprof_read, speedscope_read, stackprof_read;
format_writer callgrind_write, firefox_write, folded_write, pprof_write, speedscope_write;

#endif
