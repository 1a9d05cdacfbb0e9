/* The command's side of heap mode. */
#ifndef TOOL_DECODE_MODES_HEAP_H
#define TOOL_DECODE_MODES_HEAP_H

#include "tool/decode/reader.h"

/* Flags the functions that only pass allocations on. */
void heap_flag_wrappers(struct profile *profile);

/* Warns if the image's executable has an allocator inside it, where no hook can reach. */
void heap_note_hidden_allocators(struct image *image);

#endif
