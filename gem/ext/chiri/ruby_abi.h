/* The public functions of Ruby that the extension calls. They are declared here, and no macro of
 * Ruby's is used, so that it builds without Ruby's headers and one build serves every version. */
#ifndef GEM_RUBY_ABI_H
#define GEM_RUBY_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t VALUE;
typedef uintptr_t ID;

enum {
    RUBY_FALSE = 0x00,
    RUBY_TRUE = 0x14,
    RUBY_IMMEDIATE_MASK = 0x07,
    RUBY_EVENT_THREAD_BEGIN = 0x0400,
    RUBY_EVENT_FIBER_SWITCH = 0x1000,
    RUBY_THREAD_EVENT_RESUMED = 0x04,
};

/* Its value depends on the version. */
extern VALUE ruby_nil;

static inline VALUE ruby_boolean(bool is_true)
{
    return is_true ? RUBY_TRUE : RUBY_FALSE;
}

/* `number` is under 2^62. */
static inline VALUE ruby_small_integer(uint64_t number)
{
    return number << 1 | 1;
}

#pragma GCC visibility push(default)

extern VALUE rb_cHash, rb_cSymbol, rb_eArgError;

/* `function` takes `self` and `arity` values; or, for -1, a count, the values and `self`. */
void rb_define_singleton_method(VALUE object, const char *name, const void *function, int arity);
VALUE rb_define_module(const char *name);
VALUE rb_define_module_under(VALUE outer, const char *name);
void rb_define_const(VALUE module, const char *name, VALUE value);
VALUE rb_path2class(const char *path);
_Noreturn void rb_raise(VALUE kind, const char *format, ...);
VALUE rb_ensure(VALUE (*body)(VALUE), VALUE argument, VALUE (*after)(VALUE), VALUE after_argument);
int rb_block_given_p(void);
VALUE rb_yield_values2(int count, const VALUE *values);

ID rb_intern(const char *text);
VALUE rb_sym2str(VALUE symbol);
VALUE rb_obj_class(VALUE object);
VALUE rb_obj_is_kind_of(VALUE object, VALUE kind);
VALUE rb_obj_as_string(VALUE object);
VALUE rb_obj_frozen_p(VALUE object);
VALUE rb_obj_freeze(VALUE object);
VALUE rb_attr_get(VALUE object, ID name);
VALUE rb_ivar_set(VALUE object, ID name, VALUE value);
long rb_num2long(VALUE number);
VALUE rb_int2inum(intptr_t number);
VALUE rb_ary_new(void);
VALUE rb_ary_push(VALUE array, VALUE item);
VALUE rb_ary_pop(VALUE array);
void rb_hash_foreach(VALUE hash, int (*visit)(VALUE key, VALUE value, VALUE state), VALUE state);

VALUE rb_utf8_str_new_cstr(const char *text);
VALUE rb_filesystem_str_new_cstr(const char *text);
char *rb_string_value_ptr(volatile VALUE *string);
char *rb_string_value_cstr(volatile VALUE *string);
long rb_str_strlen(VALUE string);
long rb_str_offset(VALUE string, long characters);

void rb_thread_check_ints(void);
void *rb_thread_call_without_gvl(void *(*work)(void *), void *argument, void (*wake)(void *),
                                 void *wake_argument);
VALUE rb_thread_current(void);
VALUE rb_fiber_current(void);
int rb_profile_frames(int start, int limit, VALUE *frames, int *lines);
void rb_add_event_hook(void (*hook)(uint32_t event, VALUE data, VALUE self, ID name, VALUE owner),
                       uint32_t events, VALUE data);

/* NULL before Ruby 3.2. */
__attribute__((weak)) void *
rb_internal_thread_add_event_hook(void (*hook)(uint32_t event, const void *details, void *data),
                                  uint32_t events, void *data);

/* Ruby calls this one. */
void Init_extension(void);

#pragma GCC visibility pop

static inline size_t ruby_string_size(VALUE string)
{
    return (size_t)rb_str_offset(string, rb_str_strlen(string));
}

#endif
