/* Ruby waits for nearly everything on a condition or in poll, so the system call does not tell what
 * a thread waits for. Its innermost method does. */
#ifndef TOOL_DECODE_RUBY_WAITS_H
#define TOOL_DECODE_RUBY_WAITS_H

#include "common/spool/frame_word.h"
#include "tool/model/profile.h"

/* The word to put after `stack` in the place of `word`. Any but that of a wait stays as it is. */
frame_word ruby_waits_refine(const struct profile *profile, stack_id stack, frame_word word);

#endif
