/* What chiri knows of allocators by their names. */
#include <fnmatch.h>
#include <string.h>

#include "tool/decode/modes/heap.h"
#include "tool/decode/ruby/vm_functions.h"
#include "tool/model/builder.h"
#include "tool/model/language.h"
#include "tool/util/text.h"

/* Patterns of fnmatch(). */
static const char *const wrappers[] = {
    /* C */
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "__libc_reallocarray",
    "strdup",
    "strndup",
    "wcsdup",
    "__strdup",
    "__strndup",
    "x[mc]alloc",
    "xrealloc",
    "xreallocarray",
    "xzalloc",
    "xstrdup",
    "xstrndup",
    "xmemdup",
    "g_malloc*",
    "g_try_malloc*",
    "g_realloc*",
    "g_strdup",
    "g_strndup",
    "g_memdup*",
    "CRYPTO_[mz]alloc",
    "CRYPTO_realloc",
    "sqlite3Mem[MR]*alloc",
    "sqlite3[MR]*alloc",
    "sqlite3_[mr]*alloc*",
    "sqlite3Db[MR]*alloc*",
    "dbMallocRawFinish",
    "mallocWithAlarm",
    "GC_strdup",
    "GC_strndup",
    "GC_posix_memalign",
    "GC_debug_*alloc*",
    /* C++ */
    "operator new*",
    "std::*allocator*::allocate*",
    "__gnu_cxx::*allocator*::allocate*",
    "std::*::_M_allocate*",
    "std::*::_M_create_storage*",
    "std::*::_M_get_node*",
    "std::*__libcpp_allocate*",
    "std::*__libcpp_operator_new*",
    "std::*__allocate_at_least*",
    /* Rust */
    "*__rust_*alloc*",
    "*__rdl_*alloc*",
    "*__rg_*alloc*",
    "alloc::alloc::*",
    "<alloc::alloc::Global*",
    "hashbrown::raw::alloc::*",
    "alloc::boxed::box_new*",
    "alloc::raw_vec::*",
    "<alloc::raw_vec::*",
    "std::sys::*alloc::*",
    "<std::alloc::System as *",
    /* Crystal */
    "GC[:.]*alloc*",
    "__crystal_*alloc*",
    "Pointer(*)[@#:.]*alloc*",
    "boehm.cr:*alloc*",
    "gc.cr:*alloc*",
    "pointer.cr:*alloc*",
};

/* Each is defined by an allocator that is linked statically. */
static const char *const allocators[] = {
    "malloc",    "je_malloc", "_rjem_malloc",     "tc_malloc",
    "mi_malloc", "GC_malloc", "runtime.mallocgc",
};

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

/* An interpreter's own functions allocate for the code that it runs, but for the phases in which
 * there is none. A JIT compiler's memory is its own too, and not that of the method that it
 * compiles. */
static bool allocates_for_itself(const char *name)
{
    for (size_t id = 0; id < LANGUAGE_COUNT; id++) {
        if (text_matches_any(languages[id].phases, name))
            return true;
    }
    return vm_function_named(name).category == CATEGORY_JIT_COMPILING;
}

void heap_flag_wrappers(struct profile *profile)
{
    VECTOR_EACH(&profile->functions, function) {
        const char *name = profile_string(profile, function->name);
        if (function->flags & FUNCTION_PLUMBING
                ? !allocates_for_itself(name)
                : function->kind == FUNCTION_NATIVE &&
                      matches_any(wrappers, COUNT_OF(wrappers), name))
            function->flags |= FUNCTION_ALLOCATOR;
    }
}

void heap_note_hidden_allocators(struct image *image)
{
    VECTOR_EACH(&image->modules, module) {
        uint64_t address;
        for (size_t i = 0;
             (module->record.flags & MODULE_IS_EXECUTABLE) && i < COUNT_OF(allocators); i++) {
            if (!symbolizer_address_of_symbol(module->binary, allocators[i], &address))
                continue;
            builder_note(
                image->finalize->profile, NOTE_WARNING,
                "%.*s has an allocator linked into it statically (%s), whose blocks cannot "
                "be seen: only what that takes by mmap or malloc is counted. Link the "
                "allocator as a shared library, or see who touches memory with -e page-faults",
                (int)sizeof image->header.program, image->header.program, allocators[i]);
            break;
        }
    }
}
