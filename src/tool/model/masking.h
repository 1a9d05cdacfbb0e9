/* Keeps secrets out of a profile, whoever made it. */
#ifndef TOOL_MODEL_MASKING_H
#define TOOL_MODEL_MASKING_H

#include "tool/model/profile.h"

/* Masks them in the strings that may hold a command line or a URL. The indexes must be dropped. */
void masking_apply(struct profile *profile);

#endif
