/* The interpreters of one live process image. tasks.h keeps them through forks and execs, and
 * live_stack.h reads them. */
#ifndef TOOL_PROCESS_INTERPRETERS_H
#define TOOL_PROCESS_INTERPRETERS_H

#include "tool/process/interpreter.h"

/* By enum interpreter_id. */
extern const struct interpreter *const interpreter_kinds[INTERPRETER_COUNT];

struct interpreter_vm {
    void *state; /* the language's; NULL when the process has no such VM */
    bool has_plan;
    struct interpreter_plan plan;
    uint32_t searches;
    int64_t next_search_ns;
};

/* All zeroes has none. */
struct interpreters {
    struct interpreter_vm vms[INTERPRETER_COUNT];
    int refusal; /* the errno with which the kernel refused to read the process, or 0 */
};

/* Takes in a mapping of code. */
void interpreters_notice(struct interpreters *interpreters, const struct mapping *mapping);
void interpreters_fork(struct interpreters *child, const struct interpreters *parent);
void interpreters_free(struct interpreters *interpreters);

bool interpreters_has_any(const struct interpreters *interpreters);

/* Whether the file has the code of any interpreter. */
bool interpreters_are_in_file(const struct elf_file *elf);

#endif
