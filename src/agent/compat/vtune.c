/* The collector that INTEL_JIT_PROFILER64 names. A program's own copy of VTune's stub opens it and
 * looks up these two, whose names are too common for a library that is preloaded. */
#include "agent/jit/vtune.h"

EXPORTED unsigned Initialize(void);
EXPORTED unsigned NotifyEvent(unsigned event, void *data);

unsigned Initialize(void)
{
    enum { IS_SAMPLING = 1 };
    return IS_SAMPLING;
}

unsigned NotifyEvent(unsigned event, void *data)
{
    return chiri_private_vtune_event(event, data);
}
