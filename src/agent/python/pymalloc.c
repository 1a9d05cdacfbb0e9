/* The hooks go in by PyMem_SetAllocator(). Larger blocks are passed on to malloc, whose own hooks
 * count them. */
#include "agent/python/pymalloc.h"

#include "agent/heap/heap.h"
#include "agent/python/vms.h"
#include "agent/runtime/dynamic.h"
#include "agent/runtime/modules.h"

enum { ARENA_BYTES = 1 << 20, LARGEST_BLOCK_BYTES = 512 };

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

static inline bool is_sampled(size_t size)
{
    return size - 1 < LARGEST_BLOCK_BYTES && UNLIKELY(!heap_skips_pooled(size));
}

static void *on_malloc(void *context, size_t size)
{
    if (!is_sampled(size))
        return pymalloc.malloc(context, size);
    return heap_add_pooled_block(pymalloc.malloc(context, size), size, PYTHON_SMALL_ALLOCATOR);
}

/* Python has checked the product. */
static void *on_calloc(void *context, size_t count, size_t size)
{
    if (!is_sampled(count * size))
        return pymalloc.calloc(context, count, size);
    return heap_add_pooled_block(pymalloc.calloc(context, count, size), count * size,
                                 PYTHON_SMALL_ALLOCATOR);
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
    if (blocks_may_hold(old))
        resize = heap_begin_resize(old, BLOCK_MALLOC);
    has_resized_raw = false;
    void *block = pymalloc.realloc(context, old, size);
    if (resize.epoch)
        heap_end_resize(&resize, block != NULL);
    return !has_resized_raw && is_sampled(size)
               ? heap_add_pooled_block(block, size, PYTHON_SMALL_ALLOCATOR)
               : block;
}

static void on_free(void *context, void *block)
{
    if (UNLIKELY(blocks_may_hold(block)))
        heap_remove_block(block, BLOCK_MALLOC);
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
