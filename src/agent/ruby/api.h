/* Ruby's C API, found by name in the running VM: the agent is built without Ruby's headers and
 * does not link libruby. Unless Ruby documents otherwise, call these only with the GVL held. */
#ifndef AGENT_RUBY_API_H
#define AGENT_RUBY_API_H

#include <sys/time.h>

#include "agent/ruby/events.h"

typedef ruby_value ruby_block_function(ruby_value yielded, ruby_value argument, int count,
                                       const ruby_value *values, ruby_value block);

/* Each field has the name of its symbol. */
struct ruby_api {
    const int *ruby_api_version;
    const char *ruby_version;
    const ruby_value *rb_cObject;

    ruby_id (*rb_intern)(const char *text);
    ruby_value (*rb_id2sym)(ruby_id id);
    ruby_value (*rb_id2str)(ruby_id id);
    ruby_value (*rb_funcallv)(ruby_value self, ruby_id name, int count, const ruby_value *values);
    ruby_value (*rb_protect)(ruby_value (*function)(ruby_value), ruby_value argument, int *state);
    ruby_value (*rb_path2class)(const char *path);
    ruby_value (*rb_mod_name)(ruby_value class);
    ruby_value (*rb_str_new_cstr)(const char *text);
    ruby_value (*rb_errinfo)(void);
    void (*rb_set_errinfo)(ruby_value error);
    ruby_value (*rb_proc_new)(ruby_block_function *function, ruby_value argument);
    int (*rb_const_defined)(ruby_value class, ruby_id name);
    char *(*rb_string_value_ptr)(volatile ruby_value *string);

    int (*rb_profile_frames)(int start, int limit, ruby_value *frames, int *lines);
    ruby_value (*rb_profile_frame_path)(ruby_value frame);
    ruby_value (*rb_profile_frame_absolute_path)(ruby_value frame);
    ruby_value (*rb_profile_frame_base_label)(ruby_value frame);
    ruby_value (*rb_profile_frame_method_name)(ruby_value frame);
    ruby_value (*rb_profile_frame_classpath)(ruby_value frame);
    ruby_value (*rb_profile_frame_singleton_method_p)(ruby_value frame);
    ruby_value (*rb_profile_frame_first_lineno)(ruby_value frame);

    int (*rb_during_gc)(void);
    size_t (*rb_gc_count)(void);
    ruby_value (*rb_gc_latest_gc_info)(ruby_value key);
    int (*ruby_stack_check)(void);
    int (*ruby_native_thread_p)(void);
    int (*ruby_thread_has_gvl_p)(void);
    void (*rb_thread_check_ints)(void);
    void (*rb_thread_wait_for)(struct timeval time);
    void (*rb_set_end_proc)(void (*function)(ruby_value), ruby_value argument);
    void (*ruby_vm_at_exit)(void (*function)(void *vm));

    /* These may be NULL. */
    void *(*rb_thread_call_without_gvl2)(void *(*function)(void *), void *argument,
                                         void (*unblock)(void *), void *unblock_argument);
    int (*rb_postponed_job_register_one)(unsigned flags, void (*job)(void *), void *argument);
    unsigned (*rb_postponed_job_preregister)(unsigned flags, void (*job)(void *), void *argument);
    void (*rb_postponed_job_trigger)(unsigned handle);
    void *(*rb_shape_get_shape_by_id)(uint32_t id);
    const uintptr_t *rb_zjit_entry;
    void (*rb_add_event_hook2)(ruby_event_hook *hook, uint32_t events, ruby_value data, int flags);
    int (*rb_remove_event_hook)(ruby_event_hook *hook);

    /* Not symbols. */
    ruby_value nil;
    ruby_value state_key;
    ruby_value major_key;
    ruby_value marking;
    ruby_value sweeping;
};

extern struct ruby_api ruby_api;

/* Whether the module that holds `address` is a Ruby VM. If so, ruby_symbol() looks there from now
 * on. */
bool ruby_api_open(const void *address);

/* Fills ruby_api. False when a function that is needed is missing. Calls nothing in the VM. */
bool ruby_api_bind(void);

/* Sets the keys and values of GC.latest_gc_info. Needs the GVL, and may raise. */
void ruby_api_learn_gc_names(void);

/* Any other function or variable of the VM, or NULL. Not async-signal-safe. */
void *ruby_symbol(const char *name);

static inline bool ruby_is_true(ruby_value value)
{
    return (value & ~ruby_api.nil) != 0;
}

static inline long ruby_small_integer(ruby_value fixnum)
{
    return (long)fixnum >> 1;
}

/* A function that a Ruby thread runs, with the GVL, at its next safe point. */
struct ruby_job {
    void (*run)(void *unused);
    unsigned handle;
    bool has_handle;
};

void ruby_job_prepare(struct ruby_job *job);
/* Async-signal-safe, on a live Ruby thread. */
void ruby_job_trigger(const struct ruby_job *job);

#endif
