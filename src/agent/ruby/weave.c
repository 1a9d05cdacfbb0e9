#include "agent/ruby/weave.h"

#include "agent/ruby/moment.h"
#include "agent/ruby/names.h"
#include "agent/ruby/state.h"
#include "agent/ruby/vm.h"
#include "agent/ruby/waits.h"
#include "agent/runtime/memos.h"
#include "agent/runtime/modules.h"
#include "common/ruby/stack.h"

static enum ruby_whereabouts find_whereabouts(const struct capture *capture, bool is_own)
{
    if (!is_own)
        return RUBY_ELSEWHERE;
    bool is_in_vm = ruby_vm_holds_address(capture->start->pc) ||
                    frame_kind_of(capture->walk.frames[0].word) == FRAME_GENERATED;
    return is_in_vm ? RUBY_IN_VM_CODE : RUBY_IN_OTHER_CODE;
}

void ruby_weave(struct capture *capture)
{
    struct thread *thread = capture->thread;
    const struct ruby_target *target = &ruby_vm.target;
    struct ruby_context context;
    bool has_context =
        ruby_context_read(target, capture->window, capture->subject->thread_pointer, &context);
    enum ruby_ownership ownership =
        has_context ? ruby_stack_ownership(&capture->walk, &context) : RUBY_NOT_OWN;
    if (capture->subject != thread)
        ruby_waits_notice(capture, ownership != RUBY_NOT_OWN ? &context : NULL);
    if (ownership == RUBY_NOT_OWN)
        return;
    /* An ending VM frees its stack before it calls its exit hooks, and after `fork { }` it does so
     * with a tag still set. */
    bool is_own = ownership == RUBY_OWN && capture->subject == thread && ruby_vm_is_ready();

    struct ruby_thread_state *state = ruby_state_of(thread);
    if (!state->vm_start)
        state->vm_start = modules_frame(thread, target->module.start);
    static struct ruby_call_sites call_sites;
    struct ruby_native_stack native = { &capture->walk, capture->start->is_interrupted,
                                        state->vm_start, &call_sites,
                                        is_own ? &thread_memos(thread)->ruby : NULL };
    struct ruby_reader reader = ruby_names_reader(
        thread, ruby_moment_now(capture->window, &context, find_whereabouts(capture, is_own)));
    struct ruby_frames frames;
    ruby_frames_open(&frames, target, capture->window, &context,
                     is_own ? (const void *)context.stack : NULL);
    ruby_stack_weave(&reader, &frames, &native, &capture->weave);
}
