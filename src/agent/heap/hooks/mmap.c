/* Anonymous mappings and the program's break. Those of the allocators are left out, since their
 * blocks are counted. libc's own never come here. */
#include "agent/heap/hooks/mmap.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "agent/guest/system_call_wrapper.h"
#include "agent/jit/files.h"
#include "agent/runtime/modules.h"
#include "common/base/system_call.h"

static long make_system_call(long number, long first, long second, long third, long fourth,
                             long fifth, long sixth)
{
    if (system_call_original)
        return system_call_original(number, first, second, third, fourth, fifth, sixth);
    long result = SYSTEM_CALL(number, first, second, third, fourth, fifth, sixth);
    if (result < 0)
        errno = (int)-result;
    return GREATER(result, -1);
}

/* For calls by way of syscall(), and for an allocator that starts up before the agent has. */
#define DEFINE_RAW(name)                                                                 \
    static uintptr_t raw_##name(uintptr_t first, uintptr_t second, uintptr_t third,      \
                                uintptr_t fourth, uintptr_t fifth, uintptr_t sixth)      \
    {                                                                                    \
        return make_system_call(SYS_##name, first, second, third, fourth, fifth, sixth); \
    }                                                                                    \
    static wide_function *next_##name = raw_##name;

DEFINE_RAW(mmap)
DEFINE_RAW(munmap)
DEFINE_RAW(mremap)
DEFINE_RAW(mprotect)

static long on_system_call(long number, long first, long second, long third, long fourth,
                           long fifth, long sixth)
{
    const uintptr_t words[] = { first, second, third, fourth, fifth, sixth };
    switch (number) {
    case SYS_mmap:
        return (long)mmap_on_map(raw_mmap, words, CALLER());
    case SYS_munmap:
        return (long)mmap_on_unmap(raw_munmap, words, CALLER());
    case SYS_mremap:
        return (long)mmap_on_remap(raw_mremap, words, CALLER());
    default:
        return (long)mmap_on_protect(raw_mprotect, words, CALLER());
    }
}

static void find_next(wide_function **next, const char *name)
{
    uintptr_t found = (uintptr_t)hook_find(name, 0);
    if (found)
        *next = (wide_function *)found;
}

__attribute__((constructor(102))) static void on_load(void)
{
    find_next(&next_mmap, "mmap");
    find_next(&next_munmap, "munmap");
    find_next(&next_mremap, "mremap");
    find_next(&next_mprotect, "mprotect");
    /* Another library's mmap() may be built on syscall(), and its mappings must not count twice. */
    struct allocator libc = { 0 };
    hook_locate(&libc, (void *)hook_find("gnu_get_libc_version", 0));
    if (hook_is_in(&libc, (uintptr_t)next_mmap) ||
        hook_is_in(&hook_malloc_library, (uintptr_t)next_mmap))
        system_call_mapping_hook = on_system_call;
}

static uintptr_t call(wide_function *next, const uintptr_t *words)
{
    return next(words[0], words[1], words[2], words[3], words[4], words[5]);
}

static bool is_watched(uintptr_t caller)
{
    return heap_is_on() && !hook_is_in(&hook_malloc_library, caller) &&
           !hook_is_in(&hook_collector_library, caller) && !hook_is_in_library(caller) &&
           !modules_is_in_agent(caller);
}

static bool is_reserved_by_vm(size_t size, uintptr_t caller)
{
    const struct feature *feature;
    for (size_t i = 0; (feature = active_features[i]); i++) {
        if (feature->is_reserving && feature->is_reserving(size, caller))
            return true;
    }
    return false;
}

static enum mapping_use use_of(size_t size, int protection, int flags, uintptr_t caller)
{
    if (!(flags & MAP_ANONYMOUS) || (flags & (MAP_STACK | MAP_GROWSDOWN)) ||
        is_reserved_by_vm(size, caller))
        return MAPPING_NONE;
    if (!(protection & PROT_WRITE))
        return MAPPING_RESERVED;
    return flags & MAP_NORESERVE ? MAPPING_SPARSE : MAPPING_USED;
}

uintptr_t mmap_on_map(wide_function *next, const uintptr_t *words, uintptr_t caller)
{
    size_t size = words[1];
    int protection = (int)words[2];
    int flags = (int)words[3];
    jit_files_before_mmap(protection, flags, (int)words[4]);
    uintptr_t result = call(next, words);
    if ((void *)result != MAP_FAILED && is_watched(caller))
        heap_add_mapping((void *)result, size, use_of(size, protection, flags, caller));
    return result;
}

uintptr_t mmap_on_unmap(wide_function *next, const uintptr_t *words, uintptr_t caller)
{
    if (!is_watched(caller))
        return call(next, words);
    uint64_t sequence = heap_before_unmap((void *)words[0], words[1]);
    uintptr_t result = call(next, words);
    if ((int)result == 0)
        heap_remove_mappings((void *)words[0], words[1], sequence);
    return result;
}

uintptr_t mmap_on_remap(wide_function *next, const uintptr_t *words, uintptr_t caller)
{
    if (!is_watched(caller))
        return call(next, words);
    void *old = (void *)words[0];
    size_t old_size = words[1];
    uint64_t sequence = heap_before_unmap(old, old_size);
    uintptr_t result = call(next, words);
    if ((void *)result != MAP_FAILED)
        heap_add_mapping((void *)result, words[2],
                         old_size ? heap_remove_mappings(old, old_size, sequence) : MAPPING_NONE);
    return result;
}

/* Code that is no longer writable is still in use. */
uintptr_t mmap_on_protect(wide_function *next, const uintptr_t *words, uintptr_t caller)
{
    int protection = (int)words[2];
    uintptr_t result = call(next, words);
    if ((int)result == 0 && (protection == PROT_NONE || (protection & PROT_WRITE)) &&
        is_watched(caller))
        heap_protect((void *)words[0], words[1], protection != PROT_NONE);
    return result;
}

uintptr_t mmap_on_sbrk(wide_function *next, const uintptr_t *words, uintptr_t caller)
{
    uintptr_t result = call(next, words);
    if ((intptr_t)result == -1 || !is_watched(caller))
        return result;
    uintptr_t old_end = align_up(result, getauxval(AT_PAGESZ));
    uintptr_t end = align_up(result + words[0], getauxval(AT_PAGESZ));
    if (end > old_end)
        heap_add_mapping((void *)old_end, end - old_end, MAPPING_USED);
    else if (end < old_end)
        heap_remove_mappings((void *)end, old_end - end, UINT64_MAX);
    return result;
}

EXPORTED void *mmap(void *hint, size_t size, int protection, int flags, int descriptor,
                    off_t offset)
{
    const uintptr_t words[] = { (uintptr_t)hint, size, protection, flags, descriptor, offset };
    return (void *)mmap_on_map(next_mmap, words, CALLER());
}

EXPORTED __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    return (int)mmap_on_unmap(next_munmap, (uintptr_t[6]){ (uintptr_t)address, size }, CALLER());
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list more;
    va_start(more, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(more, void *) : NULL;
    va_end(more);
    const uintptr_t words[6] = { (uintptr_t)old, old_size, size, flags, (uintptr_t)target };
    return (void *)mmap_on_remap(next_mremap, words, CALLER());
}

EXPORTED int mprotect(void *address, size_t size, int protection)
{
    const uintptr_t words[6] = { (uintptr_t)address, size, protection };
    return (int)mmap_on_protect(next_mprotect, words, CALLER());
}

static uintptr_t next_makecontext;

__attribute__((used, noinline)) static uintptr_t before_makecontext(const ucontext_t *context)
{
    heap_exclude_stack(context->uc_stack.ss_sp, context->uc_stack.ss_size);
    return next_makecontext;
}

/* Ends in a jump, which leaves any number of arguments where they are. */
void mmap_makecontext(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".balign 16\n"
        ".type mmap_makecontext, %function\n"
        "mmap_makecontext:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        ".irp name, rdi, rsi, rdx, rcx, r8, r9, rax\n"
        "push %\\name\n"
        ".cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "call before_makecontext\n"
        "mov %rax, %r11\n"
        ".irp name, rax, r9, r8, rcx, rdx, rsi, rdi\n"
        "pop %\\name\n"
        ".cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "jmp *%r11\n"
#else
        "hint 34\n" /* bti c */
        "stp x29, x30, [sp, -80]!\n"
        ".cfi_adjust_cfa_offset 80\n"
        ".cfi_rel_offset x30, 8\n"
        "stp x0, x1, [sp, 16]\n"
        "stp x2, x3, [sp, 32]\n"
        "stp x4, x5, [sp, 48]\n"
        "stp x6, x7, [sp, 64]\n"
        "bl before_makecontext\n"
        "mov x16, x0\n"
        "ldp x0, x1, [sp, 16]\n"
        "ldp x2, x3, [sp, 32]\n"
        "ldp x4, x5, [sp, 48]\n"
        "ldp x6, x7, [sp, 64]\n"
        "ldp x29, x30, [sp], 80\n"
        ".cfi_adjust_cfa_offset -80\n"
        ".cfi_restore x30\n"
        "br x16\n"
#endif
        ".cfi_endproc\n"
        ".size mmap_makecontext, . - mmap_makecontext\n"
        ".popsection");

uintptr_t mmap_hook_makecontext(uintptr_t original)
{
    next_makecontext = original;
    return (uintptr_t)mmap_makecontext;
}
