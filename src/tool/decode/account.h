/* What a profile says about its own making: the facts of the run, and a note for every loss. */
#ifndef TOOL_DECODE_ACCOUNT_H
#define TOOL_DECODE_ACCOUNT_H

#include "tool/decode/reader.h"

/* After all images were read. A fact that a runner or reader has set stands. */
void account_for_recording(const struct finalize *finalize);

/* Afterwards: puts the window's own times in the place of the recording's. */
void account_for_window(const struct finalize *finalize);

#endif
