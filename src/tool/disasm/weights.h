/* How much each frame matters, whichever metric a reader will ask for. */
#ifndef TOOL_DISASM_WEIGHTS_H
#define TOOL_DISASM_WEIGHTS_H

#include "tool/model/profile.h"

/* Shares of the profile, from 0 to 1. A frame that stands for an inlined call, or for what is not
 * code, gives its own share to the frame of the machine code that it is in. */
struct weight {
    double self;
    double total; /* may pass 1 in recursion */
};

/* One for each frame. Each metric counts alike. The caller frees it. */
struct weight *weights_of_frames(const struct profile *profile);

/* The share of the samples that end at each stack. The caller frees it. */
double *weights_of_stacks(const struct profile *profile);

#endif
