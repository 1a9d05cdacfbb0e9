#include "tool/analysis/startup.h"

#include <string.h>

#include "tool/analysis/own.h"
#include "tool/model/language.h"
#include "tool/util/text.h"

static const char *const runtimes[] = {
    "_start __libc_start_* libc_start_main_stage2 clone clone3 __clone __clone3 start_thread "
    "thread_start libc.so.6+0x* libstdc++.so.6+0x* execute_native_thread_routine "
    "std::thread::_State_impl<* std::thread::_Invoker<* std::__invoke*",
    /* Rust */
    "std::rt::lang_start* std::panicking::* std::panic::catch_unwind* __rust_try "
    "*::__rust_begin_short_backtrace* *core::ops::function::*::call_once* std::thread::* "
    "*std::sys::*thread::Thread*::thread_start",
    /* Crystal, and Go */
    "Crystal.main* Crystal::main* main.cr:main* runtime.goexit* runtime.main",
};

static bool is_runtimes(const struct profile *profile, const struct function *function)
{
    const char *name = profile_string(profile, function->name);
    for (size_t i = 0; i < COUNT_OF(runtimes) && function->kind == FUNCTION_NATIVE; i++) {
        if (text_matches_any(runtimes[i], name))
            return true;
    }
    return false;
}

static bool is_main(const struct profile *profile, function_id id)
{
    return strcmp(profile_string(profile, profile->functions.items[id].name), "main") == 0;
}

bool *startup_functions(const struct profile *profile)
{
    enum { DEEPEST_MAIN = 8 };
    bool *is_startup = memory_allocate(profile->functions.count, sizeof *is_startup);
    bool *is_own = language_recorded(profile) ? own_functions(profile) : NULL;
    for (function_id id = 1; id < profile->functions.count; id++)
        is_startup[id] = is_runtimes(profile, &profile->functions.items[id]) ||
                         (is_own && !is_own[id] && is_main(profile, id));
    /* Rust and Crystal write main() themselves. */
    VECTOR_EACH(&profile->stacks, stack) {
        if (stack->depth > DEEPEST_MAIN || !stack->parent)
            continue;
        function_id caller = profile_leaf(profile, stack->parent)->function;
        const struct function *callee =
            &profile->functions.items[profile->frames.items[stack->frame].function];
        is_startup[caller] |=
            is_main(profile, caller) &&
            text_matches_any("std::rt::lang_start* Crystal[.:]*main* main.cr:main*",
                             profile_string(profile, callee->name));
    }
    free(is_own);
    return is_startup;
}
