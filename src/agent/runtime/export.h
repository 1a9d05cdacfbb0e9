/* The agent's symbols are hidden, but for these. */
#ifndef AGENT_RUNTIME_EXPORT_H
#define AGENT_RUNTIME_EXPORT_H

#include <dlfcn.h>

#include "common/base/compiler.h"

#define EXPORTED __attribute__((visibility("default")))

/* Any other model of thread-local storage may allocate at first use. The space is scarce when the
 * agent is loaded by dlopen: keep to a few words. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Declares next_NAME(), which gives the definition of NAME that a wrapper hides. The first call
 * asks the loader, so make it at start-up if a signal handler may need the answer. */
#define DEFINE_NEXT(name)                                         \
    static __typeof__(&(name)) next_##name(void)                  \
    {                                                             \
        static __typeof__(&(name)) found;                         \
        if (UNLIKELY(!found))                                     \
            found = (__typeof__(&(name)))export_find_next(#name); \
        return found;                                             \
    }

/* Loaded by dlopen, the agent comes after libc, and then has no next. */
static inline void *export_find_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    return found ? found : dlsym(RTLD_DEFAULT, name);
}

#endif
