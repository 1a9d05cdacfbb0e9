#include "agent/ruby/api.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

struct ruby_api ruby_api;
static void *library;

/* clang-format off */
#define NEEDED(name) { #name, offsetof(struct ruby_api, name), true }
#define OPTIONAL(name) { #name, offsetof(struct ruby_api, name), false }
/* clang-format on */

static const struct {
    const char *name;
    uint16_t offset;
    bool is_needed;
} symbols[] = {
    NEEDED(ruby_api_version),
    NEEDED(ruby_version),
    NEEDED(rb_cObject),
    NEEDED(rb_intern),
    NEEDED(rb_id2sym),
    NEEDED(rb_id2str),
    NEEDED(rb_funcallv),
    NEEDED(rb_protect),
    NEEDED(rb_path2class),
    NEEDED(rb_mod_name),
    NEEDED(rb_str_new_cstr),
    NEEDED(rb_errinfo),
    NEEDED(rb_set_errinfo),
    NEEDED(rb_proc_new),
    NEEDED(rb_const_defined),
    NEEDED(rb_string_value_ptr),
    NEEDED(rb_profile_frames),
    NEEDED(rb_profile_frame_path),
    NEEDED(rb_profile_frame_absolute_path),
    NEEDED(rb_profile_frame_base_label),
    NEEDED(rb_profile_frame_method_name),
    NEEDED(rb_profile_frame_classpath),
    NEEDED(rb_profile_frame_singleton_method_p),
    NEEDED(rb_profile_frame_first_lineno),
    NEEDED(rb_during_gc),
    NEEDED(rb_gc_count),
    NEEDED(rb_gc_latest_gc_info),
    NEEDED(ruby_stack_check),
    NEEDED(ruby_native_thread_p),
    NEEDED(ruby_thread_has_gvl_p),
    NEEDED(rb_thread_check_ints),
    NEEDED(rb_thread_wait_for),
    NEEDED(rb_set_end_proc),
    NEEDED(ruby_vm_at_exit),
    OPTIONAL(rb_thread_call_without_gvl2),
    OPTIONAL(rb_postponed_job_register_one),
    OPTIONAL(rb_postponed_job_preregister),
    OPTIONAL(rb_postponed_job_trigger),
    OPTIONAL(rb_shape_get_shape_by_id),
    OPTIONAL(rb_zjit_entry),
    OPTIONAL(rb_add_event_hook2),
    OPTIONAL(rb_remove_event_hook),
};

void *ruby_symbol(const char *name)
{
    void *found = dlsym(library, name);
    if (!found)
        dlerror(); /* or the program would take the failure for its own */
    return found;
}

bool ruby_api_open(const void *address)
{
    Dl_info module;
    Dl_info owner;
    if (!dladdr(address, &module))
        return false;
    /* The handle is never closed, so the VM stays loaded for as long as samples may read it. An
     * executable cannot be opened by its name, but its symbols are global. */
    library = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        dlerror();
    void *function = ruby_symbol("rb_profile_frames");
    if (function && dladdr(function, &owner) && owner.dli_fbase == module.dli_fbase)
        return true;
    if (library)
        dlclose(library);
    library = NULL;
    return false;
}

bool ruby_api_bind(void)
{
    bool is_whole = true;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *found = ruby_symbol(symbols[i].name);
        memcpy((char *)&ruby_api + symbols[i].offset, &found, sizeof found);
        is_whole &= found || !symbols[i].is_needed;
    }
    const int *version = ruby_api.ruby_api_version;
    ruby_api.nil = version && version[0] * 100 + version[1] < 302 ? 8 : 4;
    return is_whole;
}

static ruby_value symbol_named(const char *name)
{
    return ruby_api.rb_id2sym(ruby_api.rb_intern(name));
}

void ruby_api_learn_gc_names(void)
{
    ruby_api.state_key = symbol_named("state");
    ruby_api.major_key = symbol_named("major_by");
    ruby_api.marking = symbol_named("marking");
    ruby_api.sweeping = symbol_named("sweeping");
    /* Its first call interns names. Later ones only read, so a signal handler may make them. */
    ruby_api.rb_gc_latest_gc_info(ruby_api.state_key);
}

void ruby_job_prepare(struct ruby_job *job)
{
    if (!ruby_api.rb_postponed_job_preregister || !ruby_api.rb_postponed_job_trigger)
        return;
    job->handle = ruby_api.rb_postponed_job_preregister(0, job->run, NULL);
    job->has_handle = job->handle != UINT_MAX;
}

void ruby_job_trigger(const struct ruby_job *job)
{
    if (job->has_handle)
        ruby_api.rb_postponed_job_trigger(job->handle);
    else if (ruby_api.rb_postponed_job_register_one)
        ruby_api.rb_postponed_job_register_one(0, job->run, NULL);
}
