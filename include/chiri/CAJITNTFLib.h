/* The three calls of AMD CodeAnalyst's JIT notification library, on top of chiri/jit.h. Put this
 * folder on the include path, and link with -lchiri. */
#ifndef CHIRI_CAJITNTFLIB_H
#define CHIRI_CAJITNTFLIB_H

#include <stdbool.h>

#include "jit.h"

static inline bool CAJIT_Initialize(void)
{
    return true;
}

/* The name becomes UTF-8, whatever the locale. */
static inline bool chiri_cajit_log(uintptr_t address, size_t size, const wchar_t *name)
{
    char bytes[1024];
    size_t used = 0;
    for (; name && *name && used + 4 < sizeof bytes; name++) {
        uint32_t point = (uint32_t)*name <= 0x10ffff ? (uint32_t)*name : 0xfffd;
        int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        bytes[used++] = (char)((following ? 0xff80U >> following : 0) | point >> 6 * following);
        while (following-- > 0)
            bytes[used++] = (char)(0x80 | (point >> 6 * following & 0x3f));
    }
    bytes[used] = '\0';
    return chiri_jit_register((const void *)address, size, bytes) == 0;
}

/* Callers pass the address as a pointer of any kind, or as a number. */
#define CAJIT_LogJITCode(address, size, name) chiri_cajit_log((uintptr_t)(address), size, name)

/* Names are stored as they are given, so nothing is left to complete. */
static inline void CAJIT_CompleteJITLog(void)
{
}

#endif
