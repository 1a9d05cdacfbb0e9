/* The functions of chiri/chiri.h, for Ruby. A failure raises Chiri::Error. */
#include <errno.h>
#include <string.h>

#include "agent/api/bridge.h"
#include "labels.h"
#include "spans.h"

VALUE ruby_nil;

/* Stands for the call that started the present profile. It is only compared. */
static VALUE starter;
/* The same for a thread's own profile. It is an Array, which holds the profile while that runs. */
static __thread VALUE thread_starter;

/* Among the flags of Native.start, beside those of enum chiri_flag. */
enum { FLAG_THREAD = 1 << 16 };

static VALUE check(int failure)
{
    const char *message = chiri_error();
    if (failure == EALREADY)
        message = "a profile is being recorded already; call Chiri.stop first";
    else if (failure == ESRCH)
        message = "no profile is being recorded; call Chiri.start first";
    if (failure)
        rb_raise(rb_path2class(failure == EINVAL ? "ArgumentError" : "Chiri::Error"), "%s",
                 message);
    return ruby_nil;
}

static const char *text_or_null(volatile VALUE *string)
{
    return *string == ruby_nil ? NULL : rb_string_value_cstr(string);
}

struct job {
    void (*work)(void *);
    void *argument;
    bool is_done;
};

static void *do_job(void *state)
{
    struct job *job = state;
    if (!job->is_done)
        job->work(job->argument);
    job->is_done = true;
    return NULL;
}

static VALUE do_job_without_gvl(VALUE job)
{
    rb_thread_call_without_gvl(do_job, (void *)job, NULL, NULL);
    return ruby_nil;
}

/* Ruby may raise an interrupt before it lets go of the GVL. The file is written all the same. */
static VALUE do_job_if_skipped(VALUE job)
{
    do_job((void *)job);
    return ruby_nil;
}

static void without_gvl(void (*work)(void *), void *argument)
{
    struct job job = { work, argument, false };
    rb_ensure(do_job_without_gvl, (VALUE)&job, do_job_if_skipped, (VALUE)&job);
}

static void on_thread_resumed(uint32_t event, const void *details, void *data)
{
    (void)event, (void)details, (void)data;
    if (chiri_is_started())
        chiri_register_thread();
}

/* The hook in labels.c sees only the main Ractor's threads begin. */
static void watch_for_other_threads(void)
{
    static bool is_watching;
    if (!is_watching && rb_internal_thread_add_event_hook)
        rb_internal_thread_add_event_hook(on_thread_resumed, RUBY_THREAD_EVENT_RESUMED, NULL);
    is_watching = true;
}

/* `command` is the arguments of a chiri record, each followed by a NUL, and then an empty one. */
static int start_hosted(const struct chiri_options *options, volatile VALUE *command)
{
    enum { MOST_WORDS = 128 }; /* more than the agent takes, so it refuses a list that was cut */
    const char *words[MOST_WORDS + 1] = { 0 };
    const char *next = rb_string_value_ptr(command);
    for (size_t i = 0; i < MOST_WORDS && *next; next += strlen(next) + 1)
        words[i++] = next;
    return chiri_private_start_hosted(options, words);
}

static VALUE start(VALUE self, VALUE ticket, VALUE output, VALUE modes, VALUE source, VALUE clock,
                   VALUE frequency_hz, VALUE interval, VALUE flags, VALUE command)
{
    (void)self;
    struct chiri_options options = CHIRI_OPTIONS_INIT;
    options.output = text_or_null(&output);
    options.modes = text_or_null(&modes);
    options.source = text_or_null(&source);
    options.clock = text_or_null(&clock);
    options.frequency_hz = rb_num2long(frequency_hz);
    options.interval = rb_num2long(interval);
    options.flags = (uint64_t)rb_num2long(flags) & ~(uint64_t)FLAG_THREAD;
    chiri_private_await_saving(without_gvl);
    check(chiri_attach_ruby());
    watch_for_other_threads();
    rb_thread_check_ints(); /* those that came while chiri attached to the VM */
    if (rb_num2long(flags) & FLAG_THREAD) {
        struct thread_profile *profile = NULL;
        check(chiri_private_start_thread(&options, &profile));
        rb_ary_push(ticket, rb_int2inum((intptr_t)profile));
        thread_starter = ticket;
        return ruby_nil;
    }
    check(command == ruby_nil ? chiri_start(&options) : start_hosted(&options, &command));
    starter = ticket;
    return ruby_nil;
}

/* Stops the profile that was started with `ticket`, if it still runs. */
static VALUE release(VALUE self, VALUE ticket)
{
    (void)self;
    if (ticket != ruby_nil && ticket == starter) {
        starter = ruby_nil;
        chiri_private_stop_with(without_gvl);
    }
    return ruby_nil;
}

/* The same for the calling thread's own profile. Gives whether it has written a file, and raises
 * only if `is_strict`. */
static VALUE release_thread(VALUE self, VALUE ticket, VALUE is_strict)
{
    (void)self;
    bool is_saved = false;
    if (ticket != ruby_nil && ticket == thread_starter && rb_ary_pop(ticket) != ruby_nil) {
        thread_starter = ruby_nil;
        int failure = chiri_private_stop_thread(without_gvl, &is_saved);
        check(is_strict == RUBY_TRUE ? failure : 0);
    }
    return ruby_boolean(is_saved);
}

/* From any thread, for a profile whose block will never end. */
static VALUE discard_thread(VALUE self, VALUE ticket)
{
    (void)self;
    VALUE profile = rb_ary_pop(ticket);
    if (profile != ruby_nil)
        chiri_private_discard_thread((struct thread_profile *)rb_num2long(profile));
    return ruby_nil;
}

static VALUE is_thread_running(VALUE self)
{
    (void)self;
    return ruby_boolean(chiri_private_is_thread_started());
}

static VALUE stop(VALUE self)
{
    (void)self;
    if (chiri_private_is_thread_started())
        rb_raise(rb_path2class("Chiri::Error"), "the profile of a thread ends with its block");
    return check(chiri_private_stop_with(without_gvl));
}

static VALUE snapshot(VALUE self, VALUE path)
{
    (void)self;
    volatile VALUE pinned = path;
    return check(chiri_private_snapshot_with(rb_string_value_cstr(&pinned), without_gvl));
}

/* Stops and gives the file's path; or does nothing, when the file is another process's to write. */
static VALUE finish(VALUE self)
{
    chiri_private_await_saving(without_gvl);
    const char *output = chiri_output();
    if (!output)
        return ruby_nil;
    VALUE path = rb_filesystem_str_new_cstr(output); /* another thread may start the next */
    stop(self);
    return path;
}

static VALUE pause_profile(VALUE self)
{
    (void)self;
    return check(chiri_pause());
}

static VALUE resume_profile(VALUE self)
{
    (void)self;
    return check(chiri_resume());
}

static VALUE is_running(VALUE self)
{
    (void)self;
    return ruby_boolean(chiri_is_started() || chiri_private_is_thread_started());
}

static VALUE mark(VALUE self, VALUE name)
{
    (void)self;
    volatile VALUE text = rb_obj_as_string(name);
    return ruby_boolean(chiri_mark(rb_string_value_cstr(&text)) == 0);
}

void Init_extension(void)
{
    ruby_nil = rb_ary_pop(rb_ary_new());
    VALUE module = rb_define_module("Chiri");
    rb_define_const(module, "VERSION", rb_obj_freeze(rb_utf8_str_new_cstr(CHIRI_VERSION)));
    rb_define_singleton_method(module, "pause", pause_profile, 0);
    rb_define_singleton_method(module, "resume", resume_profile, 0);
    rb_define_singleton_method(module, "running?", is_running, 0);
    rb_define_singleton_method(module, "mark", mark, 1);
    labels_define(module);

    VALUE native = rb_define_module_under(module, "Native");
    spans_define(module, native);
    rb_define_singleton_method(native, "start", start, 9);
    rb_define_singleton_method(native, "release", release, 1);
    rb_define_singleton_method(native, "release_thread", release_thread, 2);
    rb_define_singleton_method(native, "discard_thread", discard_thread, 1);
    rb_define_singleton_method(native, "thread_running?", is_thread_running, 0);
    rb_define_singleton_method(native, "stop", stop, 0);
    rb_define_singleton_method(native, "snapshot", snapshot, 1);
    rb_define_singleton_method(native, "finish", finish, 0);
}
