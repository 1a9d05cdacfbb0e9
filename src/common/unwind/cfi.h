/* Reads .eh_frame: finds a function's entry, and works out its row for one address. The tables may
 * be corrupt. Addresses are in the terms of the ELF file. Async-signal-safe. */
#ifndef COMMON_UNWIND_CFI_H
#define COMMON_UNWIND_CFI_H

#include "common/unwind/machine.h"

/* An FDE, with what its CIE adds. The offsets are into the module's tables. */
struct cfi_entry {
    uintptr_t start;
    uintptr_t end;
    size_t common_program;
    size_t program;
    uint32_t common_program_size;
    uint32_t program_size;
    uint32_t code_alignment;
    int32_t data_alignment;
    uint8_t return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/* Where the caller's value of a register is. */
enum cfi_place {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     /* in memory at CFA + value */
    CFI_IS_OFFSET,     /* it is CFA + value */
    CFI_IN_REGISTER,   /* in register `value` */
    CFI_AT_EXPRESSION, /* in memory at the result of the expression that `value` locates */
    CFI_IS_EXPRESSION,
};

struct cfi_row {
    /* The CFA is a register plus `cfa_offset`, or the result of an expression. */
    bool cfa_is_expression;
    uint8_t cfa_register;
    int32_t cfa_offset;
    int32_t cfa_expression;
    uint8_t places[MACHINE_COLUMN_COUNT];
    int32_t values[MACHINE_COLUMN_COUNT];
};

/* Finds the entry that covers `address`. */
bool cfi_find_entry(const struct unwind_module *module, uintptr_t address, struct cfi_entry *entry);

/* Reads the FDE at `offset` in the tables; false for a CIE. `next` is the offset of the record
 * after it, or 0 at the end of the section. */
bool cfi_read_entry(const struct unwind_module *module, size_t offset, struct cfi_entry *entry,
                    size_t *next);

/* Reads a DW_EH_PE pointer with a cursor over the whole of the tables, or a first part of them. */
uintptr_t cfi_read_pointer(const struct unwind_module *module, struct cursor *cursor,
                           uint8_t encoding);

bool cfi_find_row(const struct unwind_module *module, const struct cfi_entry *entry,
                  uintptr_t address, struct cfi_row *row);

/* The code of the expression that a value of a row locates. */
struct cursor cfi_expression(const struct unwind_module *module, const struct cfi_entry *entry,
                             int32_t value);

/* Runs a DWARF expression in `frame`. `cfa` is pushed first, unless it is NULL. */
bool cfi_evaluate(struct cursor code, struct stack_window *memory, const struct unwind_frame *frame,
                  const uintptr_t *cfa, uintptr_t *result);

/* The value in `frame` of the register with a DWARF number, if it is known. */
bool cfi_register(const struct unwind_frame *frame, uint64_t number, uintptr_t *value);

#endif
