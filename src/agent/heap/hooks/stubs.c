#include "agent/heap/hooks/stubs.h"

#include <link.h>
#include <string.h>

#include "agent/heap/hooks/mmap.h"

enum { STUB_COUNT = 256, MOST_ARGUMENTS = 6 };

static struct stub stubs[STUB_COUNT];

/* A call's arguments, by their meaning. */
struct request {
    size_t size;
    void *old;
    void **result;
    bool has_buffer;
};

static struct request read_request(const struct stub *stub, const uintptr_t *words)
{
    struct request request = { .size = 1 };
    const uintptr_t *word = words + stub->skipped_arguments;
    for (const char *letter = stub->entry_point->arguments; *letter; letter++, word++) {
        if (*letter == 's')
            request.size = hook_multiply(request.size, *word);
        else if (*letter == 'b')
            request.old = (void *)*word;
        else if (*letter == 'u')
            request.has_buffer = *word;
        else if (*letter != '-')
            request.result = (void **)*word;
        if (*letter == 'B' && request.result)
            request.old = *request.result;
    }
    return request;
}

static inline uintptr_t call(const struct stub *stub, const uintptr_t *words)
{
    return stub->next(words[0], words[1], words[2], words[3], words[4], words[5]);
}

static uintptr_t call_unrecorded(const struct stub *stub, const uintptr_t *words)
{
    size_t bytes_left = hook_enter(stub->allocator);
    uintptr_t result = call(stub, words);
    hook_leave(bytes_left);
    return result;
}

/* The block that the call gave, or NULL. Brings the request's size up to date. */
static void *new_block(const struct stub *stub, const uintptr_t *words, uintptr_t result,
                       struct request *request)
{
    if (stub->entry_point->effect == EFFECT_RESIZE_IN_PLACE) {
        size_t extra = words[2];
        if (result < request->size)
            return NULL;
        request->size += LESSER(result - request->size, extra);
        return request->old;
    }
    if (request->result)
        return (int)result == 0 ? *request->result : NULL;
    if (stub->entry_point->effect == EFFECT_DUPLICATE && result)
        request->size = strlen((const char *)result) + 1;
    return request->has_buffer ? NULL : (void *)result;
}

static uintptr_t allocate(const struct stub *stub, const uintptr_t *words, uintptr_t caller)
{
    if (!heap_is_on() || hook_is_nested(stub->allocator, caller))
        return call(stub, words);
    enum block_kind kind = stub->allocator->kind;
    struct request request = read_request(stub, words);
    struct heap_resize resize = { 0 };
    if (request.old && blocks_may_hold(request.old))
        resize = heap_begin_resize(request.old, kind);
    uintptr_t result = call_unrecorded(stub, words);
    void *block = new_block(stub, words, result, &request);
    if (resize.address)
        heap_end_resize(&resize, block || !request.size ||
                                     stub->entry_point->effect == EFFECT_ALLOCATE_OR_FREE);
    if (block && !heap_skips(request.size))
        heap_add_block(block, request.size, kind, caller);
    return result;
}

static void remove_block(uintptr_t address, enum block_kind kind)
{
    if (blocks_may_hold((void *)address))
        heap_remove_block((void *)address, kind);
}

/* The program may have been given an aligned address inside the block. */
static bool remove_visited_block(const void *heap, const void *area, void *block, size_t size,
                                 void *context)
{
    (void)heap;
    (void)area;
    (void)context;
    uintptr_t start = (uintptr_t)block;
    for (uintptr_t address = start; block && address - start < size; address += address & -address)
        remove_block(address, BLOCK_MALLOC);
    return true;
}

static inline uintptr_t run(const struct stub *stub, const uintptr_t *words, uintptr_t caller)
{
    switch (stub->entry_point->effect) {
    case EFFECT_NONE:
        return hook_is_nested(stub->allocator, caller) ? call(stub, words)
                                                       : call_unrecorded(stub, words);
    case EFFECT_FREE:
        remove_block(words[0], stub->allocator->kind);
        return call(stub, words);
    case EFFECT_DESTROY_HEAP:
        if (heap_is_on() && words[0] && stub->visit_blocks)
            stub->visit_blocks(words[0], true, (uintptr_t)remove_visited_block, 0, 0, 0);
        return call(stub, words);
    case EFFECT_MMAP:
        return mmap_on_map(stub->next, words, caller);
    case EFFECT_MUNMAP:
        return mmap_on_unmap(stub->next, words, caller);
    case EFFECT_MREMAP:
        return mmap_on_remap(stub->next, words, caller);
    case EFFECT_MPROTECT:
        return mmap_on_protect(stub->next, words, caller);
    case EFFECT_SBRK:
        return mmap_on_sbrk(stub->next, words, caller);
    case EFFECT_SET_STACK:
        heap_exclude_stack((void *)words[1], words[2]);
        return call(stub, words);
    default:
        return allocate(stub, words, caller);
    }
}

/* ROW(0x00) to ROW(0xff). */
/* clang-format off */
#define SIXTEEN(ROW, high) \
    ROW(high##0) ROW(high##1) ROW(high##2) ROW(high##3) ROW(high##4) ROW(high##5) ROW(high##6) \
    ROW(high##7) ROW(high##8) ROW(high##9) ROW(high##a) ROW(high##b) ROW(high##c) ROW(high##d) \
    ROW(high##e) ROW(high##f)
#define EACH_STUB(ROW) \
    SIXTEEN(ROW, 0x0) SIXTEEN(ROW, 0x1) SIXTEEN(ROW, 0x2) SIXTEEN(ROW, 0x3) SIXTEEN(ROW, 0x4) \
    SIXTEEN(ROW, 0x5) SIXTEEN(ROW, 0x6) SIXTEEN(ROW, 0x7) SIXTEEN(ROW, 0x8) SIXTEEN(ROW, 0x9) \
    SIXTEEN(ROW, 0xa) SIXTEEN(ROW, 0xb) SIXTEEN(ROW, 0xc) SIXTEEN(ROW, 0xd) SIXTEEN(ROW, 0xe) \
    SIXTEEN(ROW, 0xf)
/* clang-format on */

/* Keeps each function of the pool down to a few instructions. */
__attribute__((noinline)) static uintptr_t gather(uintptr_t first, uintptr_t second,
                                                  uintptr_t third, uintptr_t fourth,
                                                  uintptr_t fifth, uintptr_t sixth, size_t index,
                                                  uintptr_t caller)
{
    const uintptr_t words[MOST_ARGUMENTS] = { first, second, third, fourth, fifth, sixth };
    return run(&stubs[index], words, caller);
}

#define DEFINE(index)                                                                 \
    static uintptr_t stub_##index(uintptr_t first, uintptr_t second, uintptr_t third, \
                                  uintptr_t fourth, uintptr_t fifth, uintptr_t sixth) \
    {                                                                                 \
        return gather(first, second, third, fourth, fifth, sixth, index, CALLER());   \
    }
EACH_STUB(DEFINE)

#define NAME(index) stub_##index,
static wide_function *const functions[STUB_COUNT] = { EACH_STUB(NAME) };

uintptr_t stubs_make(struct stub stub)
{
    for (size_t i = 0; i < STUB_COUNT; i++) {
        if (!stubs[i].next) {
            stubs[i] = stub;
            return (uintptr_t)functions[i];
        }
    }
    return 0;
}

void stubs_free(const struct allocator *library)
{
    for (size_t i = 0; i < STUB_COUNT; i++) {
        if (hook_is_in(library, (uintptr_t)stubs[i].next))
            stubs[i].next = NULL;
    }
}

hooked_function *stubs_guard_nesting(hooked_function *function)
{
    static const struct entry_point unrecorded = { "", EFFECT_NONE, "" };
    struct dl_find_object found;
    if (_dl_find_object((void *)function, &found) != 0 ||
        entry_points_kind_of(found.dlfo_link_map->l_name) != LIBRARY_UNKNOWN)
        return function;
    uintptr_t stub = stubs_make(
        (struct stub){ (wide_function *)(uintptr_t)function, &hook_malloc_library, &unrecorded });
    return stub ? (hooked_function *)stub : function;
}
