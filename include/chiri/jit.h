/* Names for code that a program generates at run time. Link with -lchiri.
 *
 * Any thread may call these at any time, but not from a signal handler. Code that is registered
 * before a profile starts is named in it, and a forked child inherits its parent's names. The
 * arguments are copied, and the code itself is not read. With CHIRI_DISABLE defined, the calls
 * compile to nothing and need no library. */
#ifndef CHIRI_JIT_H
#define CHIRI_JIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The code from `offset` up to the next higher row comes from `line`; 0 is no line. */
struct chiri_jit_line {
    uint32_t offset;
    uint32_t line;
};

#ifdef CHIRI_DISABLE
#define CHIRI_JIT_FUNCTION static inline __attribute__((always_inline, unused))
#else
#define CHIRI_JIT_FUNCTION __attribute__((visibility("default")))
#endif

/* Each returns 0, or EINVAL for a null pointer or an empty range, or ENOMEM. errno is left alone.
 */

/* Names a range from now on: call it before the code runs. It takes the place of a range with the
 * same start, and hides whatever else it overlaps. Ranges of one name are one function. */
CHIRI_JIT_FUNCTION int chiri_jit_register(const void *start, size_t size, const char *name);

/* The same, with the lines of `file` from which the code was made, in any order. */
CHIRI_JIT_FUNCTION int chiri_jit_register_lines(const void *start, size_t size, const char *name,
                                                const char *file,
                                                const struct chiri_jit_line *lines,
                                                size_t line_count);

/* These two do nothing when no range was registered at `start`. */
CHIRI_JIT_FUNCTION int chiri_jit_move(const void *start, const void *new_start);
CHIRI_JIT_FUNCTION int chiri_jit_unregister(const void *start);

#ifdef CHIRI_DISABLE
CHIRI_JIT_FUNCTION int chiri_jit_register(const void *start, size_t size, const char *name)
{
    return (void)start, (void)size, (void)name, 0;
}

CHIRI_JIT_FUNCTION int chiri_jit_register_lines(const void *start, size_t size, const char *name,
                                                const char *file,
                                                const struct chiri_jit_line *lines,
                                                size_t line_count)
{
    return (void)start, (void)size, (void)name, (void)file, (void)lines, (void)line_count, 0;
}

CHIRI_JIT_FUNCTION int chiri_jit_move(const void *start, const void *new_start)
{
    return (void)start, (void)new_start, 0;
}

CHIRI_JIT_FUNCTION int chiri_jit_unregister(const void *start)
{
    return (void)start, 0;
}
#endif

#ifdef __cplusplus
}
#endif

#endif
