#include "agent/ruby/deferred.h"

#include "agent/ruby/api.h"
#include "agent/ruby/names.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"

enum {
    MAX_FRAMES = 512,
    /* A native thread that waits to be used again has fewer, and may have a stale context. */
    MIN_FRAMES_IN_VM = 4,
};

static _Atomic uint32_t last_ticket;

static size_t copy_string(ruby_value string, char *into, size_t room)
{
    if (!ruby_is_true(string))
        return 0;
    const char *text = ruby_api.rb_string_value_ptr(&string);
    size_t size = strnlen(text, room);
    memcpy(into, text, size);
    return size;
}

static ruby_value either(ruby_value first, ruby_value second)
{
    return ruby_is_true(first) ? first : second;
}

static struct name *describe(ruby_value frame)
{
    struct ruby_description to = { .code_kind = RUBY_CODE_C };
    ruby_value path = ruby_api.rb_profile_frame_path(frame);
    if (ruby_is_true(path)) {
        ruby_value line = ruby_api.rb_profile_frame_first_lineno(frame);
        to.code_kind = RUBY_CODE_BODY;
        to.first_line = line & 1 ? (uint32_t)GREATER(ruby_small_integer(line), 0) : 0;
        path = either(ruby_api.rb_profile_frame_absolute_path(frame), path);
        to.path_size = copy_string(path, to.path, sizeof to.path);
    }
    ruby_value name = either(ruby_api.rb_profile_frame_method_name(frame),
                             ruby_api.rb_profile_frame_base_label(frame));
    to.name_size = copy_string(name, to.name, sizeof to.name);
    to.owner.size = copy_string(ruby_api.rb_profile_frame_classpath(frame), to.owner.text,
                                sizeof to.owner.text);
    if (to.owner.size > 0)
        to.owner.kind = ruby_is_true(ruby_api.rb_profile_frame_singleton_method_p(frame))
                            ? RUBY_OWNER_SINGLETON
                            : RUBY_OWNER_CLASS;
    return ruby_names_intern(&to);
}

/* Turns `frames` from names into words. */
static void write_answer(struct thread *thread, uintptr_t *frames, const int *lines, uint32_t count)
{
    struct ruby_deferred_record record = { ruby_state_of(thread)->ticket };
    ruby_state_of(thread)->ticket = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t number = ruby_names_use(thread, (struct name *)frames[i]);
        frames[i] =
            ruby_word(number ? RUBY_ROLE_METHOD : RUBY_ROLE_UNREADABLE, number, (uint32_t)lines[i]);
    }
    if (count == MAX_FRAMES)
        frames[count - 1] = frame_pseudo(PSEUDO_OMITTED);
    writer_add(&thread->writer, RECORD_RUBY_DEFERRED, &record, sizeof record, frames,
               count * sizeof(frame_word));
}

static void answer(void *unused)
{
    (void)unused;
    if (!current_thread || !ruby_state_of(current_thread)->ticket)
        return;
    /* Naming allocates. On the stack, the frames are safe from the collector meanwhile. */
    ruby_value frames[MAX_FRAMES];
    int lines[MAX_FRAMES];
    int count = ruby_api.rb_profile_frames(0, MAX_FRAMES, frames, lines);
    for (int i = 0; i < count; i++)
        frames[i] = (uintptr_t)describe(frames[i]);
    struct thread *thread = thread_enter();
    if (thread) {
        write_answer(thread, frames, lines, (uint32_t)count);
        thread_leave(thread);
    }
}

static struct ruby_job job = { .run = answer };

void ruby_deferred_prepare(void)
{
    ruby_job_prepare(&job);
}

static bool runs_ruby(const struct capture *capture)
{
    uint32_t module =
        frame_native_module(modules_frame(capture->thread, ruby_vm.target.module.start));
    size_t count = 0;
    for (size_t i = 0; i < capture->walk.count; i++) {
        frame_word word = capture->walk.frames[i].word;
        count += frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) == module;
    }
    return (count >= MIN_FRAMES_IN_VM || ruby_vm_is_on_first_thread()) &&
           ruby_api.ruby_native_thread_p();
}

void ruby_deferred_weave(struct capture *capture)
{
    struct thread *thread = capture->thread;
    if (capture->subject != thread || !runs_ruby(capture))
        return;
    struct ruby_thread_state *state = ruby_state_of(thread);
    if (!state->ticket)
        state->ticket = ++last_ticket;
    ruby_job_trigger(&job);
    weave_add_run(&capture->weave,
                  (struct weave_run){ .place = (uint16_t)capture->walk.count,
                                      .last = ruby_word(RUBY_ROLE_DEFERRED, state->ticket, 0) });
}
