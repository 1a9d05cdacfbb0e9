/* A Ruby extension whose turn_back allocates and passes a safe point in the last 9 KiB of the
 * machine stack, and returns. This declares what it needs of Ruby, so that one build loads into
 * every version. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>

typedef uintptr_t VALUE;

VALUE rb_ary_new(void);
void rb_thread_check_ints(void);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arity);
void Init_nearly_full_stack(void);

enum { LEFT_BYTES = 9 * 1024 };

__attribute__((noinline)) static void work(void)
{
    rb_ary_new();
    rb_thread_check_ints();
    rb_ary_new();
}

static VALUE turn_back(VALUE self)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    work(); /* binds its symbols while there is room */
    char *filler = alloca((uintptr_t)&attributes - (uintptr_t)low - LEFT_BYTES);
    __asm__ volatile("" : : "r"(filler) : "memory");
    work();
    __asm__ volatile("" : : "r"(filler) : "memory");
    return self;
}

void Init_nearly_full_stack(void)
{
    rb_define_global_function("turn_back", turn_back, 0);
}
