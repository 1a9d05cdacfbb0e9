#include "tool/process/interpreters.h"

#include "tool/process/python/interpreter.h"
#include "tool/process/ruby/interpreter.h"

const struct interpreter *const interpreter_kinds[INTERPRETER_COUNT] = {
    [INTERPRETER_RUBY] = &ruby_interpreter,
    [INTERPRETER_PYTHON] = &python_interpreter,
};

static uint32_t kinds_in_file(const struct elf_file *elf)
{
    uint32_t kinds = 0;
    for (int id = 0; elf && elf->architecture == ARCHITECTURE_NATIVE && id < INTERPRETER_COUNT;
         id++) {
        if (interpreter_kinds[id] && interpreter_kinds[id]->is_in_file(elf))
            kinds |= 1U << id;
    }
    return kinds;
}

bool interpreters_are_in_file(const struct elf_file *elf)
{
    return kinds_in_file(elf) != 0;
}

void interpreters_notice(struct interpreters *interpreters, const struct mapping *mapping)
{
    struct mapped_file *file = mapping->file;
    if (!file)
        return;
    if (!file->knows_interpreters)
        file->interpreters = kinds_in_file(file->elf);
    file->knows_interpreters = true;
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        if ((file->interpreters >> id & 1) && !interpreters->vms[id].state)
            interpreters->vms[id].state = interpreter_kinds[id]->open(mapping);
    }
}

void interpreters_fork(struct interpreters *child, const struct interpreters *parent)
{
    *child = *parent;
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        if (parent->vms[id].state)
            child->vms[id].state = interpreter_kinds[id]->fork(parent->vms[id].state);
    }
}

void interpreters_free(struct interpreters *interpreters)
{
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        if (interpreters->vms[id].state)
            interpreter_kinds[id]->close(interpreters->vms[id].state);
    }
}

bool interpreters_has_any(const struct interpreters *interpreters)
{
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        if (interpreters->vms[id].state)
            return true;
    }
    return false;
}
