#include "tool/decode/jit/mirrors.h"

#include <limits.h>

#include "tool/symbols/binary.h"
#include "tool/symbols/symbolizer.h"

enum { MAX_MIRRORS = 1024 };

/* Each search reports a mirror again, which lengthens its time. */
static void add(jit_mirror_list *mirrors, struct jit_mirror added)
{
    VECTOR_EACH(mirrors, known) {
        struct jit_mirror_record *record = &known->record;
        if (known->module == added.module && record->start == added.record.start &&
            record->end == added.record.end && record->offset == added.record.offset &&
            record->until_ns >= added.record.from_ns && record->from_ns <= added.record.until_ns) {
            record->from_ns = LESSER(record->from_ns, added.record.from_ns);
            record->until_ns = GREATER(record->until_ns, added.record.until_ns);
            return;
        }
    }
    if (mirrors->count < MAX_MIRRORS)
        VECTOR_PUSH(mirrors, added);
}

/* The loader's name for a library may lead through links, but the kernel's does not. */
static bool is_at(const struct image_module *module, const char *path)
{
    const char *own = module->binary->identity.path;
    char real[PATH_MAX];
    return strcmp(own, path) == 0 || (realpath(own, real) && strcmp(real, path) == 0);
}

bool jit_mirrors_add(jit_mirror_list *mirrors, const struct image *image, struct cursor record)
{
    struct jit_mirror_record fixed;
    cursor_read(&record, &fixed, sizeof fixed);
    const char *path = cursor_string(&record);
    if (record.failed)
        return false;
    VECTOR_EACH(&image->modules, module) {
        if (is_at(module, path)) {
            add(mirrors, (struct jit_mirror){ fixed, module });
            break;
        }
    }
    return true;
}

void jit_mirrors_translate(const jit_mirror_list *mirrors, struct stack_step *step)
{
    if (frame_kind_of(step->word) != FRAME_GENERATED)
        return;
    uint64_t address = frame_payload(step->word);
    VECTOR_EACH(mirrors, mirror) {
        const struct jit_mirror_record *record = &mirror->record;
        uint64_t in_file;
        if (address < record->start || address >= record->end ||
            !symbolizer_address_of_offset(mirror->module->binary,
                                          record->offset + (address - record->start), &in_file))
            continue;
        if (step->time_ns < record->from_ns) {
            step->valid_until_ns = LESSER(step->valid_until_ns, record->from_ns);
        } else if (step->time_ns >= record->until_ns) {
            step->valid_from_ns = GREATER(step->valid_from_ns, record->until_ns);
        } else {
            step->valid_from_ns = GREATER(step->valid_from_ns, record->from_ns);
            step->valid_until_ns = LESSER(step->valid_until_ns, record->until_ns);
            step->word = frame_native(mirror->module->record.number, in_file);
            return;
        }
    }
}
