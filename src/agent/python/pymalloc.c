/* The hooks go in by PyMem_SetAllocator(). Larger blocks are passed on to malloc, whose own hooks
 * count them. */
#include "agent/python/pymalloc.h"

#include "agent/heap/heap.h"
#include "agent/python/vms.h"
#include "agent/runtime/dynamic.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/modules.h"

enum {
    ARENA_BYTES = 1 << 20,
    LARGEST_BLOCK_BYTES = 512,
    FILTER_SHIFT = 6,
    FILTER_ENTRIES = 1 << 19
};

enum domain { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECTS };

/* PyMemAllocatorEx */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *old, size_t size);
    void (*free)(void *context, void *block);
};

typedef void allocator_access(enum domain domain, struct allocator *allocator);

static struct allocator raw;
static struct allocator pymalloc;
static _Atomic uintptr_t arena_caller;
static THREAD_LOCAL bool has_resized_raw;

/* How many blocks were sampled at the addresses that share each entry. The heap's own filter lets
 * everything through in exact mode. An entry that has reached its maximum stays there. */
static _Atomic uint8_t *filter;

static inline _Atomic uint8_t *entry_of(const void *block)
{
    return &filter[((uintptr_t)block >> FILTER_SHIFT) % FILTER_ENTRIES];
}

static inline bool may_be_known(const void *block)
{
    return UNLIKELY(atomic_load_explicit(entry_of(block), memory_order_relaxed));
}

static void count_in_filter(const void *block, int change)
{
    uint8_t count = *entry_of(block);
    while (count != UINT8_MAX &&
           !atomic_compare_exchange_weak(entry_of(block), &count, count + change))
        continue;
}

static inline bool is_sampled(size_t size)
{
    return size - 1 < LARGEST_BLOCK_BYTES && UNLIKELY(!heap_skips_pooled(size));
}

static void *add(void *block, size_t size)
{
    count_in_filter(block, 1);
    return heap_add_pooled_block(block, size, PYTHON_SMALL_ALLOCATOR);
}

static void *on_malloc(void *context, size_t size)
{
    return is_sampled(size) ? add(pymalloc.malloc(context, size), size)
                            : pymalloc.malloc(context, size);
}

/* Python has checked the product. */
static void *on_calloc(void *context, size_t count, size_t size)
{
    return is_sampled(count * size) ? add(pymalloc.calloc(context, count, size), count * size)
                                    : pymalloc.calloc(context, count, size);
}

static void *on_raw_realloc(void *context, void *old, size_t size)
{
    has_resized_raw = true;
    return raw.realloc(context, old, size);
}

/* A block from malloc stays there however small it becomes. */
static void *on_realloc(void *context, void *old, size_t size)
{
    struct heap_resize resize = { 0 };
    if (may_be_known(old))
        resize = heap_begin_resize(old, BLOCK_MALLOC);
    has_resized_raw = false;
    void *block = pymalloc.realloc(context, old, size);
    if (resize.epoch)
        heap_end_resize(&resize, block != NULL);
    if (resize.epoch && block && !has_resized_raw)
        count_in_filter(old, -1);
    return !has_resized_raw && is_sampled(size) ? add(block, size) : block;
}

static void on_free(void *context, void *block)
{
    if (may_be_known(block) && heap_remove_block(block, BLOCK_MALLOC))
        count_in_filter(block, -1);
    pymalloc.free(context, block);
}

/* The contexts stay, so a thread that reads an allocator while it is being set comes to no harm. */
static bool hook(const struct python_vm *vm)
{
    struct dynamic file;
    if (!vm->cache || !dynamic_open_mapped(&file, vm->module->start, vm->module->bias))
        return false;
    allocator_access *get = (allocator_access *)dynamic_find_address(&file, "PyMem_GetAllocator");
    allocator_access *set = (allocator_access *)dynamic_find_address(&file, "PyMem_SetAllocator");
    const char *(*get_name)(void) =
        (const char *(*)(void))dynamic_find_address(&file, "_PyMem_GetCurrentAllocatorName");
    const char *name = get && set && get_name ? get_name() : NULL;
    if (!name || strcmp(name, PYTHON_SMALL_ALLOCATOR) != 0)
        return false;
    filter = memory_take(FILTER_ENTRIES);
    if (!filter)
        return false;
    get(DOMAIN_RAW, &raw);
    get(DOMAIN_OBJECTS, &pymalloc);
    struct allocator hooks = raw;
    hooks.realloc = on_raw_realloc;
    set(DOMAIN_RAW, &hooks);
    hooks = (struct allocator){ pymalloc.context, on_malloc, on_calloc, on_realloc, on_free };
    set(DOMAIN_MEMORY, &hooks);
    set(DOMAIN_OBJECTS, &hooks);
    return true;
}

static void notice_caller(void *caller)
{
    modules_find(current_thread, (uintptr_t)caller);
}

bool python_pymalloc_is_arena(size_t size, uintptr_t caller)
{
    enum { ROOM_BYTES = 16 * 1024 };
    struct thread *thread = size == ARENA_BYTES && !arena_caller ? thread_enter() : NULL;
    if (thread) {
        thread_call_with_room(thread, ROOM_BYTES, notice_caller, (void *)caller);
        thread_leave(thread);
        for (const struct python_vm *vm = python_vms; vm; vm = vm->next) {
            if (caller >= vm->module->start && caller < vm->module->end && hook(vm))
                arena_caller = caller;
        }
    }
    return size == ARENA_BYTES && caller == arena_caller;
}
