/* How far a profile can be trusted. */
#ifndef TOOL_MODEL_QUALITY_H
#define TOOL_MODEL_QUALITY_H

#include "tool/model/profile.h"

/* A fault that some stacks have, and the function to blame for most of it. */
struct flaw {
    double percent; /* of the default metric */
    function_id culprit;
};

/* A number that is not known is negative. */
struct quality {
    int64_t samples;
    int64_t lost_samples;
    double rate_hz; /* samples for each second of the CPU time that they stand for */
    int64_t asked_hz;
    double kernel_percent;  /* one sample may stand for a whole system call */
    struct flaw incomplete; /* the culprit is where unwinding stopped */
    struct flaw unnamed;    /* of leaves */
};

struct quality quality_measure(const struct profile *profile);

#endif
