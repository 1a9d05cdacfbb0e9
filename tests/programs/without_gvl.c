/* A Ruby extension whose burn_without_gvl(milliseconds, hidden) releases the GVL and touches no
 * object. zlib cannot stand in: it does touch objects, and crashes Ruby when another thread
 * compacts. Unless `hidden` is false, its page is protected meanwhile, as it would be by that other
 * thread. This declares what it needs of Ruby, so that one build loads into every version. */
#include <sys/mman.h>

#include "gauntlet.h"

typedef uintptr_t VALUE;

long rb_num2long(VALUE number);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE, VALUE, VALUE), int arity);
void *rb_thread_call_without_gvl(void *(*work)(void *), void *argument, void (*unblock)(void *),
                                 void *unblock_argument);
void Init_without_gvl(void);

struct job {
    long milliseconds;
    VALUE hidden;
};

static void protect(VALUE object, int access)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    CHECK(!object || mprotect((void *)(object - object % size), size, access) == 0, "mprotect");
}

PROFILED static void *released_work(void *argument)
{
    const struct job *job = argument;
    protect(job->hidden, PROT_NONE);
    burn_ms(job->milliseconds);
    protect(job->hidden, PROT_READ | PROT_WRITE);
    return NULL;
}

static VALUE burn_without_gvl(VALUE self, VALUE milliseconds, VALUE hidden)
{
    struct job job = { rb_num2long(milliseconds), hidden };
    rb_thread_call_without_gvl(released_work, &job, NULL, NULL);
    return self;
}

void Init_without_gvl(void)
{
    rb_define_global_function("burn_without_gvl", burn_without_gvl, 2);
}
