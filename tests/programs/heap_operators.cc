// C++'s ways to allocate and to fail, as a program, or as a plugin of heap_plugin_host.c. A correct
// profile shows 3 blocks and 600 bytes in every_form, 8,000 bytes charged to the vector in
// fill_a_vector, and 1 block of 64 bytes in after_failures. Nothing of them stays.
#include "gauntlet.h"
#include <new>
#include <vector>

static volatile size_t huge = SIZE_MAX / 2;
static int handler_calls;

PROFILED static void every_form()
{
#if __cpp_aligned_new && __cpp_sized_deallocation
    const auto alignment = std::align_val_t(64);
    operator delete(keep(operator new(100, std::nothrow)), std::nothrow);
    operator delete[](keep(operator new[](180)), 180);
    operator delete(keep(operator new(320, alignment, std::nothrow)), 320, alignment);
#endif
}

PROFILED static void fill_a_vector()
{
    std::vector<int64_t> numbers(1000);
    keep(numbers.data());
}

static void give_up_at_the_second_call()
{
    if (++handler_calls == 2)
        std::set_new_handler(nullptr);
}

PROFILED static void fail()
{
    CHECK(!keep(new (std::nothrow) char[huge]), "a huge nothrow new succeeded");
    std::set_new_handler(give_up_at_the_second_call);
    try {
        keep(new char[huge]);
        CHECK(false, "a huge new succeeded");
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 2, "the new_handler ran %d times", handler_calls);
    }
}

PROFILED static void after_failures()
{
    char *block = new char[64];
    keep(block);
    delete[] block;
}

extern "C" int run_operators()
{
    every_form();
    fill_a_vector();
    fail();
    after_failures();
    return report_ok();
}

int main()
{
    return run_operators();
}
