/* A Ruby extension whose burn_without_gvl(milliseconds) releases the GVL and touches no object.
 * zlib cannot stand in: it does touch objects, and crashes Ruby when another thread compacts.
 * It declares what it needs of Ruby, so that one build loads into every version. */
#include "gauntlet.h"

typedef uintptr_t VALUE;

long rb_num2long(VALUE number);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE, VALUE), int arity);
void *rb_thread_call_without_gvl(void *(*work)(void *), void *argument, void (*unblock)(void *),
                                 void *unblock_argument);
void Init_without_gvl(void);

PROFILED static void *released_work(void *milliseconds)
{
    burn_ms(*(long *)milliseconds);
    return NULL;
}

static VALUE burn_without_gvl(VALUE self, VALUE milliseconds)
{
    long duration = rb_num2long(milliseconds);
    rb_thread_call_without_gvl(released_work, &duration, NULL, NULL);
    return self;
}

void Init_without_gvl(void)
{
    rb_define_global_function("burn_without_gvl", burn_without_gvl, 1);
}
