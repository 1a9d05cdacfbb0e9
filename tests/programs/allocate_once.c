/* A Ruby extension whose allocate_once calls malloc, so that an exact heap profile takes a stack at
 * a known moment. This declares what it needs of Ruby, so that one build loads into every version.
 */
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t VALUE;

void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arity);
void Init_allocate_once(void);

static VALUE call_malloc_once(VALUE self)
{
    void *volatile block = malloc(1);
    free(block);
    return self;
}

void Init_allocate_once(void)
{
    rb_define_global_function("allocate_once", call_malloc_once, 0);
}
