/* The command's side of heap mode. */
#ifndef TOOL_RECORD_HEAP_H
#define TOOL_RECORD_HEAP_H

#include "tool/record/finalize/reader.h"
#include "tool/record/run.h"

/* The agent to preload: that with the allocator's hooks only if the run or the program asks. */
const char *heap_agent_name(const struct run *run);

/* Flags the functions that only pass allocations on. */
void heap_flag_wrappers(struct profile *profile);

/* Warns if the image's executable has an allocator inside it, where no hook can reach. */
void heap_note_hidden_allocators(struct image *image);

#endif
