/* Reads a blocked thread's labels from the memory of the agent in its process. */
#ifndef TOOL_SOURCES_WALL_LABELS_H
#define TOOL_SOURCES_WALL_LABELS_H

#include "common/spool/watch_slots.h"
#include "common/spool/writer.h"
#include "common/unwind/memory.h"
#include "tool/util/word_map.h"

/* Of one process and its spool. Start with only `layout` set; all zeroes finds no labels. */
struct agent_labels {
    struct label_layout layout;
    struct word_map state_of_thread; /* by id */
    int64_t listed_ns;
    struct word_map number_of_name; /* by hash */
    size_t name_bytes;
};

spool_ref agent_labels_read(struct agent_labels *labels, struct stack_window *memory, uint32_t tid,
                            struct spool_writer *writer);
void agent_labels_free(struct agent_labels *labels);

#endif
