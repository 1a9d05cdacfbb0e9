/* What readers share in filling a profile. */
#ifndef TOOL_FORMATS_IMPORT_H
#define TOOL_FORMATS_IMPORT_H

#include "tool/model/builder.h"

/* Stands for the stack of a sample that came without one. */
#define FRAME_NAME_NO_STACK "[no stack]"
/* Stands for a function that the file does not name. */
#define FRAME_NAME_UNKNOWN "[unknown]"

/* Calls `frame` from `*stack`, unless that would pass a limit. */
bool import_push(struct profile *profile, stack_id *stack, frame_id frame, struct error *error);

/* builder_sample(), with FRAME_NAME_NO_STACK for an empty stack. */
uint32_t import_sample(struct profile *profile, struct sample sample);

/* The frame for a function of which a file gives only names. The function's kind and the frame's
 * category, where they are left at 0, are told from the name, the file and the module. */
frame_id import_frame(struct profile *profile, struct function function, struct frame frame);

#endif
