/* Learns that a Ruby VM is starting from the variables that it looks up.
 *
 * Ruby has no hook for this. RUBYOPT would show in the program's environment and loaded features,
 * and --disable=rubyopt ignores it; a wrapper of ruby_options() never sees a static or dlopened
 * libruby. But every one of them asks libc for these two, with the GVL held. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/ruby/attach.h"
#include "agent/ruby/boot.h"
#include "agent/ruby/vm.h"

#define ASKED_LATE_IN_RUBY_INIT "RUBY_SHARED_FIBER_POOL_FREE_STACKS"
#define ASKED_BEFORE_LOADING_CODE "RUBYLIB"

static char *(*next_getenv)(const char *name);

void ruby_boot_prepare(void)
{
    /* Not on first use: allocators call getenv as they start, and dlsym may allocate. */
    next_getenv = (char *(*)(const char *))dlsym(RTLD_NEXT, "getenv");
}

static struct ruby_span linked_vm;
static const ruby_value *object_class;

void ruby_boot_watch_reserves(void)
{
    struct dl_find_object found;
    void *function = ruby_symbol("ruby_sysinit");
    if (!function || _dl_find_object(function, &found) != 0)
        return;
    linked_vm.start = (uintptr_t)found.dlfo_map_start;
    linked_vm.size = (uintptr_t)found.dlfo_map_end - linked_vm.start;
    object_class = ruby_symbol("rb_cObject");
}

/* Before it has a single class, a VM maps some 400 MB for its tables. */
bool ruby_boot_is_reserving(size_t size, uintptr_t caller)
{
    enum { LEAST_BYTES = 1 << 20 };
    return size >= LEAST_BYTES && ruby_span_holds(linked_vm, caller) && object_class &&
           !*object_class;
}

static char *search_environment(const char *name)
{
    size_t size = strlen(name);
    for (char **entry = environ; size > 0 && entry && *entry; entry++) {
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    }
    return NULL;
}

static void watch(const char *name, const void *caller)
{
    int saved_errno = errno;
    if (strcmp(name, ASKED_LATE_IN_RUBY_INIT) == 0)
        ruby_vm_notice(caller);
    else if (strcmp(name, ASKED_BEFORE_LOADING_CODE) == 0 && session->epoch &&
             ruby_vm_holds_address((uintptr_t)caller))
        ruby_vm_attach();
    errno = saved_errno;
}

EXPORTED char *getenv(const char *name)
{
    if (UNLIKELY(name[0] == 'R') && ruby_vm.state <= RUBY_VM_STARTING)
        watch(name, __builtin_return_address(0));
    return next_getenv ? next_getenv(name) : search_environment(name);
}
