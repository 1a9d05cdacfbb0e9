#include "tool/decode/ruby/vm_functions.h"

#include <string.h>

#include "common/base/hash.h"
#include "tool/util/text.h"

/* The first row with a matching pattern counts. Only the ways into the collector and the compilers
 * are listed, since all beneath them takes their category. */
static const struct {
    enum category category;
    bool is_allocator;
    const char *patterns;
} rows[] = {
    { CATEGORY_INTERPRETED, false, "vm_exec_core" },
    { CATEGORY_GC_MARKING, false,
      "gc_marks* gc_mark_roots gc_mark_stacked_objects* gc_mark_children rb_gc_mark_roots" },
    { CATEGORY_GC_SWEEPING, false, "gc_sweep* gc_page_sweep" },
    { CATEGORY_GC_OTHER, false,
      "gc_start garbage_collect garbage_collect_with_gvl gc_rest gc_continue "
      "rb_objspace_call_finalizer rb_gc_impl_shutdown_call_finalizer rb_objspace_free" },
    { CATEGORY_ALLOCATION, true,
      "ruby_x*alloc* ruby_sized_xrealloc* objspace_x*alloc* rb_gc_impl_*alloc rb_xmalloc_* "
      "rb_xcalloc_* rb_xrealloc_* ruby_mim*alloc" },
    { CATEGORY_ALLOCATION, false,
      "newobj_* rb_newobj* rb_*_newobj_of rb_gc_impl_new_obj *class_allocate_instance "
      "rb_class_instance_allocate* "
      "class_call_alloc_func rb_class_alloc rb_class_alloc_m rb_obj_alloc rb_imemo_new "
      "rb_transient_heap_alloc" },
    { CATEGORY_JIT_COMPILING, false,
      "rb_?jit_compile_iseq rb_?jit_iseq_gen_entry_point *branch_stub_hit* *entry_stub_hit* "
      "*function_stub_hit* gen_entry_point yjit::core::gen_* rb_?jit_*invalidate* "
      "rb_yjit_constant_* rb_zjit_profile_insn rb_rjit_compile convert_unit_to_func" },
    { CATEGORY_VM, false, "rb_* ruby_* vm_* invoke_block* invoke_iseq_block* jit_exec* ?jit::*" },
};

static struct vm_function match(const char *name)
{
    /* Without the compiler's .cold, .part.0 and the like. */
    char base[128];
    *(char *)mempcpy(base, name, LESSER(strcspn(name, ". "), sizeof base - 1)) = '\0';
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (text_matches_any(rows[i].patterns, base))
            return (struct vm_function){ rows[i].category, rows[i].is_allocator, .is_known = true };
    }
    return (struct vm_function){ CATEGORY_VM };
}

/* Each window of a recording asks about the same few hundred names. */
struct vm_function vm_function_named(const char *name)
{
    static _Thread_local struct {
        uint64_t hash; /* with its low bit set */
        struct vm_function function;
    } known[2048];
    uint64_t hash = hash_bytes(name, strlen(name)) | 1;
    size_t place = (hash >> 1) % COUNT_OF(known);
    if (known[place].hash != hash) {
        known[place].hash = hash;
        known[place].function = match(name);
    }
    return known[place].function;
}
