/* Unwinds the registers and the copy of the stack that a perf event holds, against ELF files on
 * disk. The code must be for the processor that chiri runs on. */
#ifndef TOOL_FORMATS_STACK_COPY_H
#define TOOL_FORMATS_STACK_COPY_H

#include "common/unwind/unwind.h"
#include "tool/formats/address_space.h"

/* PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER. */
struct stack_copy {
    uint64_t register_mask;  /* sample_regs_user */
    struct cursor registers; /* a word for each bit of the mask */
    struct cursor stack;     /* from the stack pointer up */
};

/* The interrupted frame. Its pc is 0 when the copy lacks the registers. */
struct unwind_frame stack_copy_first_frame(struct stack_copy copy);

/* Sets the fields of `module` that say where its unwind tables are. They point into `elf`, and into
 * `arena` for a file without .eh_frame_hdr, such as a static executable. */
void stack_copy_find_tables(const struct elf_file *elf, struct arena *arena,
                            struct unwind_module *module);

struct copy_unwinder;

struct copy_unwinder *copy_unwinder_create(struct mapped_files *files);
/* NULL is allowed. */
void copy_unwinder_free(struct copy_unwinder *unwinder);

/* The frames, leaf first, as unwind_walk() gives them; none if the copy lacks the registers. A
 * native frame's module is the number of its mapped_file. They hold until the next walk. */
const struct walk *copy_unwinder_walk(struct copy_unwinder *unwinder,
                                      const struct address_space *space, struct stack_copy copy);

#endif
