/* The input is at once a module's .eh_frame, its code and the stack. */
#include "common/unwind/cfi.h"

enum { BASE = 0x10000, MAX_FUNCTIONS = 16, ROOM = 8, STEP_LIMIT = 24 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct unwind_module *find_module(void *context, uintptr_t address)
{
    const struct unwind_module *module = context;
    return address >= module->start && address < module->end ? module : NULL;
}

static void walk_from(struct unwind_module *module, uintptr_t pc, bool is_interrupted)
{
    static _Alignas(4096) char cache[UNWIND_CACHE_BYTES];
    static uint32_t last_number;
    module->number = last_number = last_number % (FRAME_MAX_MODULES - 1) + 1;
    struct unwinder unwinder = { (struct unwind_cache *)cache, find_module, NULL, module };
    struct stack_window window = { BASE, BASE + module->tables_size,
                                   (uintptr_t)module->tables - BASE };
    struct unwind_frame frame = { .pc = pc, .sp = BASE, .is_interrupted = is_interrupted };
    for (unsigned number = 0; is_interrupted && number < MACHINE_COLUMN_COUNT; number++)
        unwind_frame_set(&frame, number, BASE + number * WORD_BYTES);
    struct walked_frame frames[ROOM];
    struct walk walk = { frames, ROOM, STEP_LIMIT };
    unwind_walk(&unwinder, &window, &frame, &walk);
    if (walk.count == 0 || walk.count > ROOM || walk.steps > STEP_LIMIT)
        __builtin_trap();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct unwind_module module = { .start = BASE,
                                    .end = UINT32_MAX,
                                    .tables = data,
                                    .tables_size = size,
                                    .tables_address = BASE,
                                    .header_address = BASE };
    walk_from(&module, BASE + size / 2, true);
    size_t offset = 0;
    for (size_t count = 0; count < MAX_FUNCTIONS && (count == 0 || offset != 0); count++) {
        struct unwind_index_row row = { .entry = (int32_t)offset };
        struct cfi_entry entry;
        if (!cfi_read_entry(&module, offset, &entry, &offset))
            continue;
        module.index = &row;
        module.index_count = 1;
        walk_from(&module, entry.start + (entry.end - entry.start) / 2, true);
        walk_from(&module, entry.end, false);
        module.index = NULL;
    }
    return 0;
}
