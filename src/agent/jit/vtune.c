#include "agent/jit/vtune.h"

#include "agent/jit/journal.h"

enum {
    EVENT_LOAD = 13,
    EVENT_UNLOAD = 14,
    EVENT_INLINE_LOAD = 16,
    EVENT_LOAD_V2 = 21,
    EVENT_LOAD_V3 = 22,
};

/* How the data of every kind of load begins. */
struct method {
    uint32_t id;
    uint32_t parent_id; /* padding, unless the method is inlined */
    const char *name;
    uintptr_t address;
    uint32_t size;
    uint32_t line_count;
    const void *lines;
};

struct method_v1 {
    struct method method;
    uint32_t class_id;
    const char *class_name;
    const char *file;
};

struct method_v2 {
    struct method method;
    const char *class_name;
    const char *file;
    const char *module; /* not in an inlined method */
};

static bool load(const struct method *method, uint32_t parent_id, const char *file,
                 const char *module)
{
    struct jit_load load = {
        .fixed = { .key = method->id ? JIT_KEY_VTUNE | method->id : method->address,
                   .address = method->address,
                   .size = method->size,
                   .inlined_into = parent_id,
                   .line_count = method->line_count },
        .lines = method->lines,
        .do_offsets_end_rows = true,
        .name = method->name,
        .file = file,
        .module = module,
    };
    return journal_load(&load) == 0;
}

bool chiri_private_vtune_event(unsigned event, const void *data)
{
    const struct method_v1 *first = data;
    const struct method_v2 *later = data;
    switch (event) {
    case EVENT_LOAD:
        return data && load(&first->method, 0, first->file, NULL);
    case EVENT_LOAD_V2:
    case EVENT_LOAD_V3:
        return data && load(&later->method, 0, later->file, later->module);
    case EVENT_INLINE_LOAD:
        return data && load(&later->method, later->method.parent_id, later->file, NULL);
    case EVENT_UNLOAD:
        /* Some callers pass nothing but the id. */
        if (data)
            journal_unload(JIT_KEY_VTUNE | *(const uint32_t *)data);
        return data != NULL;
    default:
        /* An update changes bytes but no name, and samples notice that by themselves. */
        return true;
    }
}
