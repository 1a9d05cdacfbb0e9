/* Takes part in every session, because a program may start a Ruby VM at any time. */
#include "agent/ruby/attach.h"
#include "agent/ruby/boot.h"
#include "agent/ruby/deferred.h"
#include "agent/ruby/names.h"
#include "agent/ruby/vm.h"
#include "agent/ruby/waits.h"
#include "agent/ruby/weave.h"
#include "agent/runtime/lifecycle.h"
#include "common/ruby/jit_step.h"

/* The gem stops a profile with the GVL, so it had better wait while it is being required. */
static void load(void)
{
    ruby_boot_prepare();
    if (!session_is_from_start() && ruby_symbol("ruby_native_thread_p"))
        session_prepare_fence();
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (!is_forked && (settings->meters & METER_BIT(METER_HEAP)))
        ruby_boot_watch_reserves();
    ruby_vm_start_session(is_forked);
    return true;
}

static enum unwind_result step_generated(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    if (ruby_vm.state == RUBY_VM_ABSENT || (ruby_api.rb_zjit_entry && *ruby_api.rb_zjit_entry))
        return UNWIND_FAILED;
    return ruby_jit_step(&ruby_vm.target, unwinder, stack, frame);
}

static void weave_directly(struct capture *capture)
{
    if (capture->subject == capture->thread) {
        ruby_weave(capture);
    } else if (ruby_vm_hold()) {
        ruby_weave(capture);
        ruby_vm_release();
    }
}

static void after_walk(struct capture *capture)
{
    enum ruby_vm_state state = ruby_vm.state;
    capture->may_change |= state != RUBY_VM_ABSENT;
    if (LIKELY(state == RUBY_VM_ABSENT) || state == RUBY_VM_CHECKING)
        return;
    if (state == RUBY_VM_STARTING) {
        ruby_vm_attach_soon();
        return;
    }
    ruby_vm_describe(capture->thread);
    if (ruby_vm_is_readable())
        weave_directly(capture);
    else if (state == RUBY_VM_READY)
        ruby_deferred_weave(capture);
}

static const struct feature ruby_feature = {
    .id = FEATURE_RUBY,
    .load = load,
    .forget_other_threads = ruby_vm_forget_holders,
    .start = start,
    .move = ruby_names_move,
    .step_generated = step_generated,
    .after_walk = after_walk,
    .explain_wait = ruby_waits_explain,
    .is_reserving = ruby_boot_is_reserving,
};
REGISTRY_ADD(chiri_features, ruby_feature);
