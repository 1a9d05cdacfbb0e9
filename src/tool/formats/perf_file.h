/* The container of perf.data, as a file or as a pipe: its events, what it says of the machine, and
 * the kernel's records in the order of time. */
#ifndef TOOL_FORMATS_PERF_FILE_H
#define TOOL_FORMATS_PERF_FILE_H

#include <linux/perf_event.h>

#include "tool/formats/format.h"
#include "tool/symbols/elf_file.h"
#include "tool/util/word_map.h"

struct perf_source {
    struct perf_event_attr attributes;
    string_id name; /* 0 when the file gives none */
};

struct perf_record {
    uint64_t time_ns;
    size_t offset; /* of its header: in the file, or past its end for one that was compressed */
};

struct perf_file {
    struct profile *profile;
    struct cursor bytes;
    struct buffer expanded;
    VECTOR(struct perf_source) sources;
    struct word_map source_of_id;
    struct word_map build_ids; /* a path's string, to an index of `build_id_list` */
    VECTOR(struct build_id) build_id_list;
    VECTOR(struct perf_record) records;
    enum architecture architecture;
    bool is_foreign; /* made on a processor that is not this one */
};

/* Adds facts to the profile, and a warning if the file is cut. Call perf_file_close() either way.
 */
bool perf_file_open(struct perf_file *file, const struct format_input *input,
                    struct profile *profile, struct error *error);
void perf_file_close(struct perf_file *file);

/* What follows the record's header. */
struct cursor perf_file_body(const struct perf_file *file, struct perf_record record,
                             struct perf_event_header *header);

/* The event that a record belongs to, or NULL. */
const struct perf_source *perf_file_source(const struct perf_file *file, uint32_t type,
                                           struct cursor body);

/* Empty when the file does not list one for `path`. */
struct build_id perf_file_build_id(const struct perf_file *file, const char *path);

/* The name that the file gives the event, or else the one that perf would. */
string_id perf_source_name(struct profile *profile, const struct perf_source *source);

#endif
