/* Anonymous mappings. Those of the allocators are left out, since their blocks are counted, and so
 * are stacks. Address space that is only reserved counts once mprotect() lets it be written. libc's
 * own never come here. */
#include <errno.h>
#include <stdarg.h>

#include "agent/heap/hooks/hook.h"
#include "agent/heap/mappings.h"
#include "agent/jit/files.h"
#include "common/base/system_call.h"

static __typeof__(&mmap) next_mmap;
static __typeof__(&munmap) next_munmap;
static __typeof__(&mremap) next_mremap;
static __typeof__(&mprotect) next_mprotect;

/* Before it has a single class, a Ruby VM maps some 400 MB for tables that it barely touches. */
enum { RUBY_RESERVE_BYTES = 1 << 20 };
static struct allocator ruby_library;
static const uintptr_t *ruby_object_class;

__attribute__((constructor(102))) static void on_load(void)
{
    hook_locate(&ruby_library, dlsym(RTLD_DEFAULT, "ruby_sysinit"));
    ruby_object_class = dlsym(RTLD_DEFAULT, "rb_cObject");
    next_mmap = (__typeof__(&mmap))(void (*)(void))hook_find("mmap", 0);
    next_munmap = (__typeof__(&munmap))(void (*)(void))hook_find("munmap", 0);
    next_mremap = (__typeof__(&mremap))(void (*)(void))hook_find("mremap", 0);
    next_mprotect = (__typeof__(&mprotect))(void (*)(void))hook_find("mprotect", 0);
}

/* For an allocator that starts up before the agent has. */
static long as_libc_gives(long result)
{
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}

static bool is_watched(uintptr_t caller)
{
    return heap_is_on() && !hook_is_in(&hook_malloc_library, caller) &&
           !hook_is_in(&hook_collector_library, caller);
}

static bool is_heap(size_t size, int flags, uintptr_t caller)
{
    bool is_ruby_reserve = size >= RUBY_RESERVE_BYTES && hook_is_in(&ruby_library, caller) &&
                           ruby_object_class && !*ruby_object_class;
    return (flags & MAP_ANONYMOUS) && !(flags & (MAP_STACK | MAP_GROWSDOWN)) && !is_ruby_reserve;
}

EXPORTED void *mmap(void *wish, size_t size, int protection, int flags, int descriptor,
                    off_t offset)
{
    jit_files_before_mmap(protection, flags, descriptor);
    if (UNLIKELY(!next_mmap))
        return (void *)as_libc_gives(
            SYSTEM_CALL(SYS_mmap, wish, size, protection, flags, descriptor, offset));
    if (!is_watched(CALLER()))
        return next_mmap(wish, size, protection, flags, descriptor, offset);
    void *address = next_mmap(wish, size, protection, flags, descriptor, offset);
    if (address == MAP_FAILED)
        return address;
    heap_remove_mappings(address, size, UINT64_MAX);
    if (is_heap(size, flags, CALLER()))
        heap_add_mapping(address, size, !(protection & PROT_WRITE));
    return address;
}

EXPORTED __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (UNLIKELY(!next_munmap))
        return (int)as_libc_gives(SYSTEM_CALL(SYS_munmap, address, size));
    if (!is_watched(CALLER()))
        return next_munmap(address, size);
    uint64_t moment = mappings_moment();
    int result = next_munmap(address, size);
    if (result == 0)
        heap_remove_mappings(address, size, moment);
    return result;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (UNLIKELY(!next_mremap))
        return (void *)as_libc_gives(SYSTEM_CALL(SYS_mremap, old, old_size, size, flags, wish));
    uint64_t moment = mappings_moment();
    void *address = next_mremap(old, old_size, size, flags, wish);
    if (address == MAP_FAILED || !is_watched(CALLER()))
        return address;
    bool was_counted = old_size && heap_remove_mappings(old, old_size, moment);
    heap_remove_mappings(address, size, UINT64_MAX);
    if (was_counted)
        heap_add_mapping(address, size, false);
    return address;
}

/* Code that is no longer writable is still in use. */
EXPORTED int mprotect(void *address, size_t size, int protection)
{
    if (UNLIKELY(!next_mprotect))
        return (int)as_libc_gives(SYSTEM_CALL(SYS_mprotect, address, size, protection));
    if (!is_watched(CALLER()) || (protection != PROT_NONE && !(protection & PROT_WRITE)))
        return next_mprotect(address, size, protection);
    int result = next_mprotect(address, size, protection);
    if (result == 0)
        heap_use_reserved(address, size, protection != PROT_NONE);
    return result;
}
