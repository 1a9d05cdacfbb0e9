// Calls each allocator from a function of its own. A correct heap profile shows 10,000 allocations
// in each via_* function, of the size given there (via_realloc: 20,000), none of them leaked;
// nothing in failing_requests; and 123 blocks, 123,000 bytes, leaked by leak_known_blocks.
#include "gauntlet.h"
#include <initializer_list>
#include <malloc.h>

constexpr int kCalls = 10000;

struct Plain {
    char bytes[72];
};
struct alignas(128) OverAligned {
    char bytes[384];
};

static void *handed_over[kCalls];

ALWAYS_INLINE void *aligned_to(size_t alignment, void *block)
{
    CHECK(block && (uintptr_t)keep(block) % alignment == 0, "%p is not %zu-aligned", block,
          alignment);
    return block;
}

PROFILED static void via_malloc()
{
    void *block = aligned_to(16, malloc(100));
    CHECK(malloc_usable_size(block) >= 100, "the usable size is too small");
    memset(block, 0xff, 100);
    errno = EDOM;
    free(keep(block));
    CHECK(*(volatile int *)&errno == EDOM, "free changed errno");
}

PROFILED static void via_calloc()
{
    char *block = (char *)aligned_to(16, calloc(4, 25));
    CHECK(((char *)keep(block))[99] == 0, "calloc returned dirty memory");
    free(block);
}

PROFILED static void via_realloc()
{
    char *block = (char *)realloc(keep(nullptr), 50);
    strcpy(block, "kept");
    block = (char *)keep(realloc(keep(block), 5000));
    CHECK(strcmp(block, "kept") == 0, "realloc lost the contents");
    free(block);
}

PROFILED static void via_posix_memalign()
{
    void *block = nullptr;
    CHECK(posix_memalign(&block, 64, 200) == 0, "posix_memalign failed");
    free(aligned_to(64, block));
}

PROFILED static void via_aligned_alloc()
{
    free(aligned_to(256, aligned_alloc(256, 512)));
}
PROFILED static void via_memalign()
{
    free(aligned_to(32, memalign(32, 96)));
}
PROFILED static void via_reallocarray()
{
    free(keep(reallocarray(nullptr, 10, 30)));
}
PROFILED static void via_strdup()
{
    free(keep(strdup("16 bytes in all")));
}
PROFILED static void via_new()
{
    delete (Plain *)keep(new Plain);
}
PROFILED static void via_new_array()
{
    delete[](char *) keep(new char[700]);
}
PROFILED static void via_aligned_new()
{
    delete (OverAligned *)aligned_to(128, new OverAligned);
}

PROFILED static void *via_other_thread(void *)
{
    for (void *&block : handed_over)
        block = malloc(48);
    return nullptr;
}

PROFILED static void failing_requests()
{
    volatile size_t huge = SIZE_MAX / 2;
    void *block;
    errno = 0;
    CHECK(!keep(malloc(huge)) && errno == ENOMEM, "a huge malloc did not fail with ENOMEM");
    CHECK(!keep(calloc(huge, 4)), "an overflowing calloc succeeded");
    CHECK(posix_memalign(&block, 3, 8) == EINVAL, "a bad alignment was accepted");
}

PROFILED static void leak_known_blocks()
{
    for (int i = 0; i < 123; i++)
        keep(malloc(1000));
}

int main()
{
    for (auto allocate :
         { via_malloc, via_calloc, via_realloc, via_posix_memalign, via_aligned_alloc, via_memalign,
           via_reallocarray, via_strdup, via_new, via_new_array, via_aligned_new })
        for (int i = 0; i < kCalls; i++)
            allocate();

    pthread_join(start_thread(via_other_thread, nullptr), nullptr);
    for (void *block : handed_over)
        free(block);

    failing_requests();
    leak_known_blocks();
    burn_ms(500);
    return report_ok();
}
