#include "agent/heap/hooks/redirect.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/heap/hooks/mmap.h"
#include "agent/heap/hooks/stubs.h"
#include "agent/runtime/dynamic.h"
#include "agent/runtime/modules.h"
#include "common/base/system_call.h"
#include "common/base/text.h"

enum { MOST_CHANGES = 1024, NAME_BYTES = 64 };

/* An allocator that has been dealt with. Its code is at the same index of hook_libraries. */
struct library {
    const struct link_map *map; /* NULL for one that came with the program */
    const Elf64_Dyn *dynamic_section;
    /* One of its symbols, whose value tells it from a later copy at the same address. */
    const Elf64_Sym *symbol;
    uint64_t value;
    bool is_listed;
};

struct change {
    Elf64_Sym *symbol;
    uintptr_t original;
    uintptr_t hook;
    uint64_t *own_slot; /* in the library's own PLT, if that leads to the original */
};

/* All are planned before any is made, since the loader's answers change with them. */
struct plan {
    bool is_at_start; /* only then may the loader be asked */
    bool is_incomplete;
    struct dynamic agent;
    size_t count;
    struct change changes[MOST_CHANGES];
};

struct allocator redirect_loader;
static struct library libraries[HOOK_MOST_LIBRARIES];
static const struct r_debug_extended *namespaces;

static uintptr_t address_of(const struct dynamic *file, const char *name)
{
    const Elf64_Sym *symbol = dynamic_find_function(file, name, NULL);
    return symbol ? file->bias + symbol->st_value : 0;
}

static uintptr_t planned_hook(const struct plan *plan, uintptr_t original)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->changes[i].original == original)
            return plan->changes[i].hook;
    }
    return 0;
}

/* An exported hook is faster than a stub, and keeps pointers to the function equal. A wrapper of
 * mmap() that is no allocator gets libc's own, or its mappings would count twice. */
static uintptr_t choose_hook(const struct plan *plan, const char *name, struct stub stub)
{
    uintptr_t original = (uintptr_t)stub.next;
    enum effect effect = stub.entry_point->effect;
    bool is_mapping = effect >= EFFECT_MMAP;
    uintptr_t exported = plan->is_at_start ? address_of(&plan->agent, name) : 0;
    uintptr_t next = exported ? (uintptr_t)hook_find(name, 0) : 0;
    if (next == original && (is_mapping || hook_is_in(stub.allocator, original)))
        return exported;
    if (is_mapping && next && !hook_is_in(&hook_malloc_library, next))
        return original;
    if (effect == EFFECT_MAKE_CONTEXT)
        return plan->is_at_start ? mmap_hook_makecontext(original) : original;
    return stubs_make(stub);
}

/* Where the file's PLT keeps the symbol's address, or NULL. */
static uint64_t *plt_slot_of(const struct dynamic *file, const Elf64_Sym *symbol)
{
    for (size_t i = 0; i < file->linkage.count; i++) {
        if (&file->symbols[ELF64_R_SYM(file->linkage.items[i].r_info)] == symbol)
            return (uint64_t *)(file->bias + file->linkage.items[i].r_offset);
    }
    return NULL;
}

static void plan_function(struct plan *plan, const struct dynamic *file, const char *name,
                          struct stub stub)
{
    for (Elf64_Sym *symbol = NULL; (symbol = dynamic_find_function(file, name, symbol));) {
        uintptr_t original = file->bias + symbol->st_value;
        stub.next = (wide_function *)original;
        uintptr_t hook = planned_hook(plan, original);
        hook = hook ? hook : choose_hook(plan, name, stub);
        uint64_t *slot = plan->is_at_start ? plt_slot_of(file, symbol) : NULL;
        if (slot && (uintptr_t)dlsym(RTLD_DEFAULT, name) != original)
            slot = NULL;
        if (!hook || plan->count == MOST_CHANGES)
            plan->is_incomplete = true;
        else if (hook != original)
            plan->changes[plan->count++] = (struct change){ symbol, original, hook, slot };
    }
}

/* Returns its entry, or NULL when there are too many. */
static struct library *plan_library(struct plan *plan, const struct dynamic *file,
                                    enum library_kind kind)
{
    size_t index = hook_add_library(file->start, file->end - file->start);
    plan->is_incomplete |= index == HOOK_MOST_LIBRARIES || !file->gnu_hash;
    if (index == HOOK_MOST_LIBRARIES)
        return NULL;
    struct stub stub = {
        .allocator = kind == LIBRARY_COLLECTOR ? &hook_collector_library : &hook_malloc_library,
        .visit_blocks = (wide_function *)address_of(file, "mi_heap_visit_blocks"),
    };
    for (const struct entry_point_group *group = entry_point_groups; group->items; group++) {
        for (size_t i = 0; (group->library_kinds & kind) && i < group->count; i++) {
            char name[NAME_BYTES];
            struct text text = text_over(name, sizeof name);
            text_add(&text, group->prefix);
            text_add(&text, group->items[i].name);
            stub.entry_point = &group->items[i];
            stub.skipped_arguments = group->skipped_arguments;
            plan_function(plan, file, name, stub);
        }
    }
    return &libraries[index];
}

static bool holds(const struct dynamic *file, uintptr_t address)
{
    return address >= file->start && address < file->end;
}

static void change_symbols(struct plan *plan, struct dynamic *file)
{
    for (const struct change *change = plan->changes; change < plan->changes + plan->count;
         change++) {
        if (holds(file, change->original))
            plan->is_incomplete |=
                !dynamic_write(file, &change->symbol->st_value, change->hook - file->bias);
    }
}

/* Another library's references go to the hooks. */
static void rebind(struct plan *plan, struct dynamic *file, struct relocations relocations)
{
    for (size_t i = 0; i < relocations.count; i++) {
        uint64_t *place = (uint64_t *)(file->bias + relocations.items[i].r_offset);
        if (!ELF64_R_SYM(relocations.items[i].r_info) || (uintptr_t)place % sizeof *place != 0 ||
            !hook_is_in_library(*place) || holds(file, *place))
            continue;
        uintptr_t hook = planned_hook(plan, *place);
        plan->is_incomplete |= hook && !dynamic_write(file, place, hook);
    }
}

/* An allocator's calls of its own entry points must not: an exported hook that records nothing
 * jumps to the allocator, and leaves no sign that the block has had its chance of a sample. */
static void bind_own_calls(struct plan *plan, struct dynamic *file)
{
    for (const struct change *change = plan->changes; change < plan->changes + plan->count;
         change++) {
        if (holds(file, (uintptr_t)change->own_slot) && *change->own_slot != change->original)
            plan->is_incomplete |= !dynamic_write(file, change->own_slot, change->original);
    }
}

static bool open_module(struct dynamic *file, const struct dl_phdr_info *module)
{
    return dynamic_open(file, module->dlpi_addr, module->dlpi_phdr, module->dlpi_phnum);
}

static bool is_program(const struct dl_phdr_info *module)
{
    return (uintptr_t)module->dlpi_phdr == getauxval(AT_PHDR);
}

/* The agent comes before the libraries that it hides; those ahead of it keep their calls. The
 * program's own allocator is called directly, and so cannot be hooked. */
static int plan_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct plan *plan = context;
    struct dynamic file;
    if (!open_module(&file, module) || is_program(module))
        return 0;
    enum library_kind kind = entry_points_kind_of(module->dlpi_name);
    if (modules_is_in_agent(file.start))
        plan->agent = file;
    else if (plan->agent.symbols && (kind != LIBRARY_UNKNOWN || address_of(&file, "malloc")))
        plan_library(plan, &file, kind);
    return 0;
}

static int change_module(struct dl_phdr_info *module, size_t size, void *plan)
{
    (void)size;
    struct dynamic file;
    if (!open_module(&file, module) || modules_is_in_agent(file.start))
        return 0;
    bind_own_calls(plan, &file);
    change_symbols(plan, &file);
    rebind(plan, &file, file.data);
    rebind(plan, &file, file.linkage);
    dynamic_end_writing(&file);
    return 0;
}

static void finish(struct plan *plan)
{
    if (!plan || plan->is_incomplete)
        heap_note_missing_hooks();
    if (plan)
        system_unmap(plan, sizeof *plan);
}

/* The program may have a copy of _r_debug, without the other namespaces. */
static const struct r_debug_extended *find_namespaces(void)
{
    for (const Elf64_Dyn *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (const struct r_debug_extended *)entry->d_un.d_ptr;
    }
    return (const struct r_debug_extended *)&_r_debug;
}

/* After the exported hooks have found what they hide. libc has not set `environ` yet if the agent
 * came with the program, when nothing else has run and there is one thread. */
__attribute__((constructor(103))) static void on_load(void)
{
    if (environ || !hook_malloc_library.size)
        return;
    struct plan *plan = system_map_zeroes(sizeof *plan);
    if (plan) {
        plan->is_at_start = true;
        dl_iterate_phdr(plan_module, plan);
        dl_iterate_phdr(change_module, plan);
    }
    finish(plan);
    hook_clear_loader_error();
    namespaces = find_namespaces();
    hook_locate(&redirect_loader, (const void *)_r_debug.r_brk);
}

static void visit_loaded(void (*visit)(const struct link_map *map))
{
    enum { VERSION_WITH_NAMESPACES = 2 };
    for (const struct r_debug_extended *each = namespaces; each;
         each = each->base.r_version >= VERSION_WITH_NAMESPACES ? each->r_next : NULL) {
        for (const struct link_map *map = each->base.r_map; map; map = map->l_next)
            visit(map);
    }
}

static void mark_as_listed(const struct link_map *map)
{
    for (size_t i = 0; i < hook_library_count; i++) {
        struct library *library = &libraries[i];
        if (library->map == map && library->dynamic_section == map->l_ld &&
            (!library->symbol || library->symbol->st_value == library->value))
            library->is_listed = true;
    }
}

/* Only libraries that are known by name: a plugin may define malloc for an allocator inside it,
 * whose calls bypass its symbols, and then its mappings are all that can be counted. */
static void redirect_if_new(const struct link_map *map)
{
    enum library_kind kind = entry_points_kind_of(map->l_name);
    struct dynamic file;
    if (!(kind & (LIBRARY_LIBC | LIBRARY_ALLOCATOR)) || hook_is_in_library((uintptr_t)map->l_ld))
        return;
    struct plan *plan = dynamic_open_mapped(&file, map->l_addr, map->l_addr)
                            ? system_map_zeroes(sizeof *plan)
                            : NULL;
    struct library *library = plan ? plan_library(plan, &file, kind) : NULL;
    if (library) {
        change_symbols(plan, &file);
        dynamic_end_writing(&file);
        const Elf64_Sym *symbol = plan->changes[0].symbol;
        *library = (struct library){ map, map->l_ld, symbol, symbol ? symbol->st_value : 0 };
    }
    finish(plan);
}

void redirect_new_libraries(void)
{
    visit_loaded(mark_as_listed);
    for (size_t i = 0; i < hook_library_count; i++) {
        if (libraries[i].map && !libraries[i].is_listed) {
            stubs_free(&hook_libraries[i]);
            hook_libraries[i].size = 0;
            libraries[i].map = NULL;
        }
        libraries[i].is_listed = false;
    }
    visit_loaded(redirect_if_new);
}
