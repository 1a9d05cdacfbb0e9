/* System calls without libc: they leave errno alone, are no cancellation points, and never reach a
 * wrapper, be it ours or another library's. A failure is -errno. */
#ifndef COMMON_BASE_SYSTEM_CALL_H
#define COMMON_BASE_SYSTEM_CALL_H

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/base/compiler.h"

static inline long system_call_trap(long number, long first, long second, long third, long fourth,
                                    long fifth, long sixth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = sixth;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

/* Set while the thread has syscall user dispatch on: its calls raise SIGSYS unless this byte is 0.
 * The agent's own are let through. */
__attribute__((weak, visibility("hidden"),
               tls_model("initial-exec"))) __thread volatile char *system_call_selector;

/* Returns what system_call_restore_selector() needs. */
static inline char system_call_open_selector(void)
{
    volatile char *selector = system_call_selector;
    if (LIKELY(!selector))
        return 0;
    char before = *selector;
    if (before)
        *selector = 0;
    return before;
}

static inline void system_call_restore_selector(char before)
{
    if (UNLIKELY(before))
        *system_call_selector = before;
}

static inline long system_call6(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth)
{
    char selected = system_call_open_selector();
    long result = system_call_trap(number, first, second, third, fourth, fifth, sixth);
    system_call_restore_selector(selected);
    return result;
}

#define SYSTEM_CALL_PADDED(number, first, second, third, fourth, fifth, sixth, ...)    \
    system_call6(number, (long)(first), (long)(second), (long)(third), (long)(fourth), \
                 (long)(fifth), (long)(sixth))
/* SYSTEM_CALL(SYS_close, descriptor) */
#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline uint64_t system_soft_limit(int resource)
{
    struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
    SYSTEM_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

/* Set once the program calls mlockall(), after which new mappings may be locked and filled. */
__attribute__((weak, visibility("hidden"))) _Atomic bool system_may_lock_memory;

static inline void system_unlock(const void *address, size_t size)
{
    if (UNLIKELY(system_may_lock_memory))
        SYSTEM_CALL(SYS_munlock, address, size);
}

__attribute__((weak, visibility("hidden"))) _Atomic uint64_t system_placed_bytes;

/* An address to suggest for a new mapping, or 0. Left to itself the kernel would fill a hole that
 * the program has just unmapped, and may be about to map again with MAP_FIXED. So the agent's
 * mappings go well below the program's, yet within what sanitizers allow. */
static inline uintptr_t system_place(size_t size)
{
    const uint64_t distance = UINT64_C(64) << 30;
    const uint64_t span = distance / 2;
    const uint64_t largest_page = UINT64_C(64) << 10;
    uintptr_t libraries = align_down((uintptr_t)&system_placed_bytes, largest_page);
    uint64_t room = align_up(size, largest_page);
    uint64_t placed = atomic_fetch_add(&system_placed_bytes, room) + room;
    return libraries > 2 * distance ? libraries - distance - placed % span : 0;
}

/* mremap() to a larger size, at a place of system_place(). */
static inline long system_grow(const void *old, size_t old_size, size_t size)
{
    uintptr_t wanted = system_may_lock_memory ? 0 : system_place(size);
    long place = wanted ? SYSTEM_CALL(SYS_mmap, wanted, size, PROT_NONE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                        : -1;
    if ((uintptr_t)place == wanted &&
        SYSTEM_CALL(SYS_mremap, old, old_size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place)
        return place;
    if (place >= 0)
        SYSTEM_CALL(SYS_munmap, place, size);
    return SYSTEM_CALL(SYS_mremap, old, old_size, size, MREMAP_MAYMOVE);
}

/* NULL on failure. The mapping is not locked: it begins as one page, which is unlocked and grown.
 */
static inline void *system_map(size_t size, int protection, int flags, int descriptor)
{
    size_t first_size = system_may_lock_memory ? 1 : size;
    long first =
        SYSTEM_CALL(SYS_mmap, system_place(size), first_size, protection, flags, descriptor, 0);
    if (first < 0 || first_size == size)
        return first < 0 ? NULL : (void *)first;
    system_unlock((void *)first, first_size);
    long address = SYSTEM_CALL(SYS_mremap, first, first_size, size, MREMAP_MAYMOVE);
    if (address < 0)
        SYSTEM_CALL(SYS_munmap, first, first_size);
    return address < 0 ? NULL : (void *)address;
}

/* Zeroed private memory, which costs nothing until it is touched. */
static inline void *system_map_zeroes(size_t size)
{
    return system_map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                      -1);
}

static inline void system_unmap(void *address, size_t size)
{
    SYSTEM_CALL(SYS_munmap, address, size);
}

#endif
