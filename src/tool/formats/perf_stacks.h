/* Names the stacks and threads of perf.data's samples. */
#ifndef TOOL_FORMATS_PERF_STACKS_H
#define TOOL_FORMATS_PERF_STACKS_H

#include "tool/formats/perf_file.h"
#include "tool/formats/symbol_list.h"
#include "tool/process/tasks.h"

struct perf_stacks {
    const struct perf_file *file;
    struct mapped_files files;
    struct tasks tasks;
    struct kernel_identity kernel;
    bool has_read_kernel;
    struct symbol_list kernel_symbols;
    VECTOR(frame_id) frames; /* of one sample, leaf first */
};

void perf_stacks_open(struct perf_stacks *stacks, const struct perf_file *file,
                      const struct format_input *input);

/* Takes in each record that is no sample, in the order of time. */
bool perf_stacks_follow(struct perf_stacks *stacks, struct perf_event_header header,
                        struct cursor body, struct error *error);

/* Gives the sample's stack and thread. */
bool perf_stacks_place(struct perf_stacks *stacks, struct perf_event_header header,
                       const struct perf_sample *sample, struct sample *place, struct error *error);

/* Calls mapped_files_finish(), and frees the rest. */
void perf_stacks_finish(struct perf_stacks *stacks);

#endif
