/* An unwinder for the process that includes this. */
#ifndef TESTS_UNIT_UNWIND_OWN_PROCESS_H
#define TESTS_UNIT_UNWIND_OWN_PROCESS_H

#include <link.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/unwind/unwind.h"

static struct {
    _Alignas(4096) char cache[UNWIND_CACHE_BYTES];
    struct unwind_module modules[32];
    const char *paths[32];
    size_t count;
    uint32_t last_number;
    int pipe[2];
} own;

static inline int own_add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    own.paths[own.count] = info->dlpi_name;
    struct unwind_module *module = &own.modules[own.count++];
    *module = (struct unwind_module){ ++own.last_number, UINTPTR_MAX, 0, info->dlpi_addr };
    const ElfW(Phdr) *end = info->dlpi_phdr + info->dlpi_phnum;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < end; segment++) {
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->header_address = segment->p_vaddr;
    }
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < end; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        module->start = LESSER(module->start, module->bias + segment->p_vaddr);
        module->end = module->bias + segment->p_vaddr + segment->p_memsz;
        if (module->header_address - segment->p_vaddr < segment->p_memsz) {
            module->tables = (const uint8_t *)(module->bias + segment->p_vaddr);
            module->tables_size = segment->p_memsz;
            module->tables_address = segment->p_vaddr;
        }
    }
    return own.count == COUNT_OF(own.modules);
}

/* Call before the first walk, and after loading a library. */
static inline void own_list_modules(void)
{
    if (own.last_number == 0 && pipe(own.pipe) != 0)
        abort();
    own.count = 0;
    dl_iterate_phdr(own_add_module, NULL);
}

static inline const struct unwind_module *own_find_module(void *context, uintptr_t address)
{
    (void)context;
    for (size_t i = 0; i < own.count; i++) {
        if (address >= own.modules[i].start && address < own.modules[i].end)
            return &own.modules[i];
    }
    return NULL;
}

/* Through a pipe, because emulators lack process_vm_readv. For one thread at a time. */
static inline bool own_read(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    long written = syscall(SYS_write, own.pipe[1], address, size);
    return written > 0 && syscall(SYS_read, own.pipe[0], into, written) == (long)size;
}

static const struct unwinder own_unwinder = { (struct unwind_cache *)own.cache, own_find_module };

extern void *__libc_stack_end;

/* The main thread's stack from `sp` up, or an empty window when `sp` is on another. */
static inline struct stack_window own_window(uintptr_t sp)
{
    uintptr_t top = (uintptr_t)__libc_stack_end;
    return (struct stack_window){ sp, top - sp < 8 << 20 ? top : sp, 0, own_read };
}

/* The address in the process of a native or generated frame, or 0. */
static inline uintptr_t own_address(frame_word word)
{
    if (frame_kind_of(word) != FRAME_NATIVE)
        return frame_kind_of(word) == FRAME_GENERATED ? frame_payload(word) : 0;
    return own.modules[frame_native_module(word) - own.modules[0].number].bias +
           frame_native_address(word);
}

#endif
