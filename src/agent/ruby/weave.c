#include "agent/ruby/weave.h"

#include "agent/ruby/api.h"
#include "agent/ruby/merge.h"
#include "agent/ruby/methods.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/ruby/waits.h"
#include "agent/runtime/modules.h"

enum {
    /* Room is left for [gc], [frames omitted], and what a feature adds to the leaf. */
    MAX_RUBY_FRAMES = STACK_MAX_FRAMES - WALK_MAX_FRAMES - 8,
    MAX_NATIVE_FRAME_BYTES = 8 << 20,
};

/* Ruby frames are gathered from the leaf, and so backwards, at the end of thread->woven. */
struct weaver {
    struct capture *capture;
    struct ruby_frames frames;
    struct ruby_moment moment;
    struct ruby_merge merge;
    frame_word *first;
    struct ruby_placing *first_placing;
};

enum ownership { NOT_OWN, PERHAPS_OWN, OWN };

/* A context is the thread's own when its innermost tag lies on the thread's stack. That is not so
 * for a Ruby thread that has ended, nor while fibers are being switched. */
static enum ownership find_ownership(const struct walk *walk, uintptr_t tag)
{
    for (size_t i = 0; i + 1 < walk->count; i++) {
        uintptr_t sp = walk->frames[i].sp;
        if (tag >= sp && tag < walk->frames[i + 1].sp &&
            (tag - sp < MAX_NATIVE_FRAME_BYTES ||
             frame_kind_of(walk->frames[i].word) == FRAME_PSEUDO))
            return OWN;
    }
    const struct walked_frame *last = &walk->frames[walk->count - 1];
    bool is_beyond =
        last->word == frame_pseudo(PSEUDO_TRUNCATED) && tag - last->sp < MAX_NATIVE_FRAME_BYTES;
    return is_beyond ? PERHAPS_OWN : NOT_OWN;
}

static enum ruby_whereabouts find_whereabouts(const struct capture *capture, bool is_own)
{
    if (!is_own)
        return RUBY_ELSEWHERE;
    bool is_in_vm = ruby_vm_holds_address(capture->start->pc) ||
                    frame_kind_of(capture->walk.frames[0].word) == FRAME_GENERATED;
    return is_in_vm ? RUBY_IN_VM_CODE : RUBY_IN_OTHER_CODE;
}

/* The top frame is compiled when generated code lies above the innermost vm_exec. */
static struct ruby_jit_place find_jit_place(const struct weaver *weaver)
{
    const struct walk *walk = &weaver->capture->walk;
    for (size_t i = 0; walk->has_generated && i < walk->count; i++) {
        frame_word word = walk->frames[i].word;
        if (ruby_range_holds(weaver->merge.exec, word))
            break;
        if (frame_kind_of(word) == FRAME_GENERATED) {
            bool is_return = i > 0 || !weaver->capture->start->is_interrupted;
            return (struct ruby_jit_place){ frame_payload(word) + is_return, is_return };
        }
    }
    return (struct ruby_jit_place){ 0 };
}

static void prepend(struct weaver *weaver, frame_word word, struct ruby_placing placing)
{
    *--weaver->first = word;
    *--weaver->first_placing = placing;
    weaver->merge.ruby_count++;
}

static void gather(struct weaver *weaver, size_t start, size_t end)
{
    struct thread *thread = weaver->capture->thread;
    for (size_t i = start; i < end; i++) {
        struct ruby_frame frame;
        if (!ruby_frames_get(&weaver->frames, i, &frame))
            continue;
        struct ruby_jit_place top = i == 0 ? find_jit_place(weaver) : (struct ruby_jit_place){ 0 };
        struct ruby_code_range function = { 0 };
        frame_word word =
            ruby_methods_frame(thread, &weaver->moment, &frame, i == 0 ? &top : NULL, &function);
        /* Outside the collector, a top frame that makes no sense is not there yet. */
        if (!word && (i > 0 || weaver->moment.is_collecting))
            word = ruby_word(RUBY_ROLE_UNREADABLE, 0, 0);
        if (word)
            prepend(weaver, word,
                    (struct ruby_placing){ function.start,
                                           (uint16_t)LESSER(function.size, UINT16_MAX),
                                           frame.starts_run });
    }
}

static void gather_all(struct weaver *weaver)
{
    size_t count = weaver->frames.count;
    if (weaver->moment.is_collecting)
        prepend(weaver, ruby_word(RUBY_ROLE_GC, 0, weaver->moment.phase),
                (struct ruby_placing){ 0 });
    if (count <= MAX_RUBY_FRAMES) {
        gather(weaver, 0, count);
        return;
    }
    gather(weaver, 0, MAX_RUBY_FRAMES / 2);
    prepend(weaver, frame_pseudo(PSEUDO_OMITTED), (struct ruby_placing){ 0 });
    gather(weaver, count - MAX_RUBY_FRAMES / 2, count);
}

static struct ruby_code_range range_of(struct thread *thread, struct ruby_span span)
{
    return (struct ruby_code_range){ modules_frame(thread, span.start), (uint32_t)span.size };
}

void ruby_weave(struct capture *capture)
{
    struct thread *thread = capture->thread;
    struct ruby_context context;
    bool has_context = ruby_context_read(capture->window,
                                         ruby_state_of(capture->subject)->thread_pointer, &context);
    enum ownership ownership = has_context ? find_ownership(&capture->walk, context.tag) : NOT_OWN;
    if (capture->subject != thread)
        ruby_waits_notice(capture, ownership != NOT_OWN ? &context : NULL);
    if (ownership == NOT_OWN)
        return;
    /* An ending VM frees its stack before it calls its exit hooks, and after `fork { }` it does so
     * with a tag still set. */
    bool is_own = ownership == OWN && capture->subject == thread && ruby_vm_is_ready();

    struct ruby_thread_state *state = ruby_state_of(thread);
    if (!state->exec.start) {
        state->exec = range_of(thread, ruby_vm.exec);
        state->interpreter = range_of(thread, ruby_vm.interpreter);
    }
    static struct ruby_call_sites call_sites;
    struct ruby_placing placings[MAX_RUBY_FRAMES + 2];
    struct weaver weaver = {
        .capture = capture,
        .moment = ruby_moment_now(capture->window, &context, find_whereabouts(capture, is_own)),
        .merge.native = capture->walk.frames,
        .merge.native_count = capture->walk.count,
        .merge.exec = state->exec,
        .merge.interpreter = state->interpreter,
        .merge.call_sites = &call_sites,
        .first = thread->woven + STACK_MAX_FRAMES,
        .first_placing = placings + COUNT_OF(placings),
    };
    ruby_frames_open(&weaver.frames, &context, capture->window, is_own);
    gather_all(&weaver);

    weaver.merge.ruby = weaver.first;
    weaver.merge.placings = weaver.first_placing;
    capture->woven_count = ruby_merge(&weaver.merge, thread->woven);
}
