#include "agent/runtime/modules.h"

#include <sys/auxv.h>

#include "agent/runtime/loaded_elf.h"
#include "agent/runtime/memory.h"
#include "common/base/hash.h"
#include "common/base/system_path.h"

enum { BUCKETS = 256, REGION_SHIFT = 18, REGIONS = 512, MAX_PERMANENT = 1024 };

enum { COPY_NONE, COPY_BEGUN, COPY_DONE };

struct module {
    struct loaded_elf elf;
    _Atomic uint32_t written_epoch;
    bool is_permanent;
    _Atomic int copy_state;
    struct unwind_module copy; /* for walks beside an unloading */
    struct module *next;
    /* The loader's view, to recognise it by. */
    void *map_start;
    void *map_end;
    uint64_t name_hash;
};

/* Of every module ever seen, by its address. */
static _Atomic(struct module *) buckets[BUCKETS];
/* Modules that cannot go away need no word from the loader. Two may share a region. */
static _Atomic(struct module *) permanent_by_region[REGIONS][2];
static const struct link_map *permanent_maps[MAX_PERMANENT];
static _Atomic uint32_t module_count;
/* Look-ups that failed for want of memory, and are not in a spool's count yet. */
static _Atomic uint32_t lost_count;

/* The linker's bounds of the agent's own code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static struct gate unloading_gate;

DEFINE_NEXT(dlclose)

EXPORTED int dlclose(void *library)
{
    gate_close(&unloading_gate);
    int result = next_dlclose()(library);
    gate_open(&unloading_gate);
    return result;
}

void modules_reset_in_child(void)
{
    gate_reset(&unloading_gate);
}

/* libc unloads its own plugins without the wrapper, but tells debuggers. */
static void take_hold(struct modules_hold *hold)
{
    if (!hold->is_inside_gate && !hold->is_beside_unloading)
        hold->is_inside_gate = gate_enter(&unloading_gate);
    hold->is_beside_unloading |= !hold->is_inside_gate || _r_debug.r_state == RT_DELETE;
}

void modules_release(struct modules_hold *hold)
{
    if (hold->is_inside_gate)
        gate_leave(&unloading_gate);
    *hold = (struct modules_hold){ 0 };
}

bool modules_is_in_agent(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

bool modules_program_is_go(void)
{
    return loaded_elf_program_has_note("Go");
}

static bool is_permanent(const struct link_map *map)
{
    for (size_t i = 0; i < MAX_PERMANENT && permanent_maps[i]; i++) {
        if (permanent_maps[i] == map)
            return true;
    }
    return false;
}

static void add_permanent(const struct link_map *map)
{
    size_t count = 0;
    while (count < MAX_PERMANENT && permanent_maps[count] && permanent_maps[count] != map)
        count++;
    if (count < MAX_PERMANENT)
        permanent_maps[count] = map;
}

void modules_note_permanent(const void *address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) == 0)
        add_permanent(found.dlfo_link_map);
}

/* Loaded late, the agent is sure only of the program, and of the libc that it holds itself. */
void modules_prepare(bool is_from_start)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = is_from_start ? map->l_next : NULL)
        add_permanent(map);
    modules_note_permanent(getauxval);
}

static bool is_at_same_place(const struct module *module, const struct dl_find_object *found,
                             uint64_t name_hash)
{
    return module->map_start == found->dlfo_map_start && module->map_end == found->dlfo_map_end &&
           module->name_hash == name_hash;
}

/* Threads may meet a module at the same time, and it must have one number: frames are compared by
 * it. Returns the one that was first in the bucket since that began with `searched`. */
static struct module *insert(struct module *module, const struct dl_find_object *found,
                             _Atomic(struct module *) *bucket, struct module *searched)
{
    for (module->next = searched; !atomic_compare_exchange_weak(bucket, &module->next, module);) {
        for (struct module *other = module->next; other != searched; other = other->next) {
            if (is_at_same_place(other, found, module->name_hash))
                return other;
        }
    }
    return module;
}

static struct module *create(const struct dl_find_object *found, const struct link_map *map,
                             bool may_be_unmapped, uint64_t name_hash,
                             _Atomic(struct module *) *bucket, struct module *searched)
{
    struct loaded_elf elf;
    bool is_read = may_be_unmapped ? loaded_elf_read_by_copies(found, map, &elf)
                                   : loaded_elf_read(found, &elf);
    struct module *module = is_read && elf.path && module_count + 1 < FRAME_MAX_MODULES
                                ? memory_take(sizeof *module)
                                : NULL;
    if (!module) {
        lost_count += is_read;
        return NULL;
    }
    module->elf = elf;
    module->elf.unwind.number = module->elf.record.number = ++module_count;
    if (modules_is_in_agent(elf.unwind.start))
        module->elf.record.flags |= MODULE_IS_AGENT;
    module->is_permanent = is_permanent(found->dlfo_link_map);
    module->map_start = found->dlfo_map_start;
    module->map_end = found->dlfo_map_end;
    module->name_hash = name_hash;
    struct module *first = insert(module, found, bucket, searched);
    REGISTRY_EACH(chiri_features, row) {
        if ((*row)->notice_module && first == module && !may_be_unmapped)
            (*row)->notice_module(&module->elf.unwind);
    }
    return first;
}

static _Atomic(struct module *) *bucket_of(const struct dl_find_object *found, uint64_t name_hash)
{
    return &buckets[hash_combine(name_hash, (uintptr_t)found->dlfo_map_start) % BUCKETS];
}

static struct module *identify(const struct dl_find_object *found, const struct link_map *map,
                               bool may_be_unmapped)
{
    uint64_t name_hash = hash_mix_bytes(0, map->l_name, strlen(map->l_name));
    _Atomic(struct module *) *bucket = bucket_of(found, name_hash);
    struct module *newest = *bucket;
    for (struct module *module = newest; module; module = module->next) {
        if (is_at_same_place(module, found, name_hash) &&
            loaded_elf_is_unchanged(&module->elf, may_be_unmapped))
            return module;
    }
    return create(found, map, may_be_unmapped, name_hash, bucket, newest);
}

/* The loader frees its record of a library only after it has ceased to find that. */
__attribute__((noinline)) static struct module *
identify_by_copies(const struct dl_find_object *found)
{
    struct link_map map;
    char name[PATH_MAX];
    struct dl_find_object again;
    if (!memory_copy((uintptr_t)found->dlfo_link_map, &map, sizeof map) ||
        !memory_copy_string((uintptr_t)map.l_name, name, sizeof name) ||
        _dl_find_object(found->dlfo_map_start, &again) != 0 ||
        again.dlfo_link_map != found->dlfo_link_map)
        return NULL;
    map.l_name = name;
    return identify(found, &map, true);
}

static struct module *ask_loader(struct modules_hold *hold, uintptr_t address)
{
    take_hold(hold);
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    if (UNLIKELY(hold->is_beside_unloading) && !is_permanent(found.dlfo_link_map))
        return identify_by_copies(&found);
    return identify(&found, found.dlfo_link_map, false);
}

/* Made once. Another thread that comes meanwhile goes without. */
static const struct unwind_module *copy_of(struct module *module)
{
    int state = COPY_NONE;
    if (atomic_compare_exchange_strong(&module->copy_state, &state, COPY_BEGUN)) {
        state = loaded_elf_copy_tables(&module->elf, &module->copy) ? COPY_DONE : COPY_NONE;
        module->copy_state = state;
    }
    return state == COPY_DONE ? &module->copy : NULL;
}

/* Without a build id, only its file tells a library from one that was loaded there before. */
static void notice_library(void *object)
{
    const struct dl_find_object *found = object;
    uint32_t count_before = module_count;
    const struct module *known = identify(found, found->dlfo_link_map, false);
    struct loaded_elf now;
    if (known && known->elf.record.number <= count_before && !known->elf.loaded_build_id &&
        loaded_elf_read(found, &now) &&
        (now.record.inode != known->elf.record.inode ||
         now.record.modified_ns != known->elf.record.modified_ns)) {
        _Atomic(struct module *) *bucket = bucket_of(found, known->name_hash);
        create(found, found->dlfo_link_map, false, known->name_hash, bucket, *bucket);
    }
}

/* Each module's _init calls this hook of gprof's, if anybody defines it. That is before dlopen()
 * returns, and so before the program can delete or close the library's file. The program's own file
 * and the system's libraries can wait for their first sample. */
EXPORTED void __gmon_start__(void);
EXPORTED void __gmon_start__(void)
{
    enum { ROOM_BYTES = 16 * 1024 };
    void *caller = __builtin_return_address(0);
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    struct dl_find_object found;
    if (_dl_find_object(caller, &found) == 0 && found.dlfo_link_map != _r_debug.r_map &&
        !system_path_is_packaged(found.dlfo_link_map->l_name))
        thread_call_with_room(thread, ROOM_BYTES, notice_library, &found);
    thread_leave(thread);
}

static inline bool holds(const struct module *module, uintptr_t address)
{
    return module && address >= module->elf.unwind.start && address < module->elf.unwind.end;
}

static struct module *find(struct modules_hold *hold, uintptr_t address)
{
    _Atomic(struct module *) *region = permanent_by_region[(address >> REGION_SHIFT) % REGIONS];
    struct module *first = atomic_load_explicit(&region[0], memory_order_acquire);
    if (LIKELY(holds(first, address)))
        return first;
    struct module *module = atomic_load_explicit(&region[1], memory_order_acquire);
    if (holds(module, address))
        return module;
    module = ask_loader(hold, address);
    if (module && module->is_permanent) {
        region[1] = first;
        region[0] = module;
    }
    return module;
}

bool modules_is_permanent(uintptr_t address)
{
    struct modules_hold hold = { 0 };
    const struct module *module = find(&hold, address);
    modules_release(&hold);
    return module && module->is_permanent;
}

static bool write_module(struct thread *thread, const struct loaded_elf *elf)
{
    size_t path_bytes = elf->path->size + 1;
    char *record = writer_begin(&thread->writer, RECORD_MODULE,
                                sizeof elf->record + path_bytes + elf->image_size);
    if (!record)
        return false;
    memcpy(record, &elf->record, sizeof elf->record);
    memcpy(record + sizeof elf->record, elf->path->bytes, path_bytes);
    if (elf->image_size)
        memory_read(elf->unwind.start, record + sizeof elf->record + path_bytes, elf->image_size);
    writer_commit(&thread->writer);
    return true;
}

static inline struct module *find_and_write(struct thread *thread, struct modules_hold *hold,
                                            uintptr_t address)
{
    struct module *module = find(hold, address);
    if (!module) {
        if (UNLIKELY(lost_count))
            spool_count(thread->writer.spool, COUNTER_LOST_NAMES, atomic_exchange(&lost_count, 0));
        return NULL;
    }
    if (UNLIKELY(atomic_load_explicit(&module->written_epoch, memory_order_relaxed) !=
                 thread->epoch) &&
        write_module(thread, &module->elf))
        atomic_store_explicit(&module->written_epoch, thread->epoch, memory_order_relaxed);
    return module;
}

const struct unwind_module *modules_find_and_hold(struct thread *thread, struct modules_hold *hold,
                                                  uintptr_t address)
{
    struct module *module = find_and_write(thread, hold, address);
    if (UNLIKELY(hold->is_beside_unloading) && module && !module->is_permanent)
        return copy_of(module);
    return module ? &module->elf.unwind : NULL;
}

const struct unwind_module *modules_find(struct thread *thread, uintptr_t address)
{
    struct modules_hold hold = { 0 };
    const struct module *module = find_and_write(thread, &hold, address);
    modules_release(&hold);
    return module ? &module->elf.unwind : NULL;
}

frame_word modules_frame(struct thread *thread, uintptr_t address)
{
    const struct unwind_module *module = modules_find(thread, address);
    return module ? frame_native(module->number, address - module->bias)
                  : frame_make(FRAME_GENERATED, address);
}
