/* The agent's symbols are hidden, but for these. */
#ifndef AGENT_RUNTIME_EXPORT_H
#define AGENT_RUNTIME_EXPORT_H

#include <dlfcn.h>

#include "common/base/compiler.h"
#include "common/base/registry.h"

#define EXPORTED __attribute__((visibility("default")))

/* Any other model of thread-local storage may allocate at first use. The space is scarce when the
 * agent is loaded by dlopen: keep to a few words. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

struct next_function {
    const char *name;
    const char *version; /* of libc's, where an older one behaves otherwise; or NULL */
    void **address;
};

REGISTRY_DECLARE(chiri_next_functions, struct next_function);

/* At load. A wrapper must not ask the loader: it may be called in a signal handler, or by a thread
 * that a library's constructor is waiting for, and a look-up clears the program's dlerror(). */
void export_find_all_next(void);
void export_find_one_next(const struct next_function *function);

/* Declares next_NAME(), which gives the definition of NAME that a wrapper hides. It also serves
 * calls that come before the agent's constructor. */
#define DEFINE_NEXT(name) DEFINE_NEXT_OF_VERSION(name, NULL)
#define DEFINE_NEXT_OF_VERSION(name, version)                                         \
    static void *found_##name;                                                        \
    static const struct next_function row_##name = { #name, version, &found_##name }; \
    REGISTRY_ADD(chiri_next_functions, row_##name);                                   \
    static __typeof__(&(name)) next_##name(void)                                      \
    {                                                                                 \
        if (UNLIKELY(!found_##name))                                                  \
            export_find_one_next(&row_##name);                                        \
        return (__typeof__(&(name)))found_##name;                                     \
    }

/* Loaded by dlopen, the agent comes after libc, and then has no next. */
static inline void *export_find_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    return found ? found : dlsym(RTLD_DEFAULT, name);
}

#endif
