/* Follows the kernel's perf records of processes, threads and mappings, and turns its samples into
 * stacks. Records must come in the order of time. */
#ifndef TOOL_FORMATS_PERF_TASKS_H
#define TOOL_FORMATS_PERF_TASKS_H

#include "tool/formats/perf_sample.h"
#include "tool/formats/symbol_list.h"

/* A PERF_RECORD_MMAP or MMAP2. It points into the record, and `mapping` has no file yet. */
struct perf_mapping {
    uint32_t pid;
    struct mapping mapping;
    const char *path;
    struct build_id build_id;
    uint64_t inode;
    bool is_code;
};

struct perf_mapping perf_mapping_parse(struct perf_event_header header, struct cursor body);
/* Whether the path is one that the kernel gives to memory with no file on disk. */
bool perf_mapping_is_anonymous(const char *path);

struct perf_process {
    uint32_t pid;
    struct address_space space;
    bool has_read_perf_map;
    struct symbol_list perf_map;
};

/* Start with only `files.profile`, `files.options` and perhaps the next three set. */
struct perf_tasks {
    struct mapped_files files;
    /* The build id of a file whose record has none; may be NULL. */
    struct build_id (*find_build_id)(void *context, const char *path);
    void *context;
    bool is_foreign; /* the stack copies are another processor's, and are left alone */

    struct kernel_identity kernel;
    bool has_read_kernel;
    struct symbol_list kernel_symbols;
    VECTOR(struct perf_process) processes;
    struct word_map process_of_pid; /* to an index, plus 1 */
    struct word_map name_of_tid;
    size_t copied_mappings;
    struct copy_unwinder *unwinder;
    VECTOR(frame_id) frames; /* of one sample, leaf first */
};

/* Takes in a PERF_RECORD_MMAP, MMAP2, COMM or FORK, and ignores other records. */
bool perf_tasks_follow(struct perf_tasks *tasks, struct perf_event_header header,
                       struct cursor body, struct error *error);

/* The file of a PERF_RECORD_MMAP or MMAP2 of a program's code, or NULL. */
struct mapped_file *perf_tasks_file_of(struct perf_tasks *tasks, struct perf_event_header header,
                                       struct cursor body);

/* Gives the sample's stack and thread. */
bool perf_tasks_place(struct perf_tasks *tasks, struct perf_event_header header,
                      const struct perf_sample *sample, struct sample *place, struct error *error);

/* Calls mapped_files_finish(), and releases the rest. */
void perf_tasks_finish(struct perf_tasks *tasks);

#endif
