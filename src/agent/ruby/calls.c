/* -m calls for Ruby, on an event hook of its own beside any others.
 *
 * A call's position is the address of its control frame, which is lower for a deeper call. A method
 * written in C has no frame yet when it is called, and stands one byte below its caller. Positions
 * keep the shadow stack right whatever events go missing. After a switch of fibers the shadow stack
 * is read afresh from the control frames, so none is kept for a fiber that is not running. */
#include "agent/ruby/calls.h"

#include "agent/calls/calibration.h"
#include "agent/calls/shadow.h"
#include "agent/ruby/api.h"
#include "agent/ruby/interrupts.h"
#include "agent/ruby/machine_stack.h"
#include "agent/ruby/moment.h"
#include "agent/ruby/names.h"
#include "agent/ruby/vm.h"

enum { CALIBRATION_DEPTH = 9 };

static ruby_value (*evaluate)(const char *source, int *state);
static void (*raise_error)(ruby_value class, const char *format, ...);
static const ruby_value *stack_error;
static bool is_hooked;
static ruby_value practice_object;

static void open_frames(struct ruby_frames *frames, const struct ruby_context *context)
{
    ruby_frames_open(frames, &ruby_vm.target, &ruby_direct_memory, context, NULL);
}

/* Blocks and the bodies of files and classes raise no event, and are no calls; but the first frame
 * of a thread or fiber is the root of its tree, whatever it is. */
static void read_stack(struct thread *thread, struct shadow *shadow, const struct ruby_event *event,
                       uintptr_t below)
{
    struct ruby_reader reader = ruby_names_reader(thread, ruby_moment_at_safe_point());
    struct ruby_frames frames;
    open_frames(&frames, event->context);
    shadow->top = shadow->calls;
    shadow->context = (uintptr_t)event->context;
    for (size_t index = frames.count; index-- > 0;) {
        uintptr_t address = event->context->top_frame + index * ruby_vm.target.layout.frame_bytes;
        struct ruby_frame frame;
        if (!ruby_frames_get(&frames, index, &frame))
            continue;
        uintptr_t kind = ruby_environment_of((const struct ruby_control_frame *)address)->flags &
                         RUBY_FRAME_KIND_MASK;
        uintptr_t position = frame.iseq ? address : address + ruby_vm.target.layout.frame_bytes - 1;
        if (position <= below)
            break;
        if (frame.iseq && kind != RUBY_FRAME_METHOD && !frame.is_defined_method &&
            !shadow_is_empty(shadow))
            continue;
        struct ruby_code_range function;
        frame_word word = ruby_methods_frame(&reader, &frame, NULL, &function);
        word = word ? ruby_word_without_line(word) : ruby_word(RUBY_ROLE_UNREADABLE, 0, 0);
        if (shadow_push(thread, shadow,
                        shadow_find_path(thread, shadow, word, labels_of(thread, thread)), 0)) {
            shadow->top->position = position;
            shadow->top->site = frame.iseq;
        }
    }
}

/* One root may follow another in the same place, as the script follows RubyGems. */
static inline bool is_root_doubtful(const struct shadow *shadow)
{
    const struct call *top = shadow->top;
    if (top > shadow->calls + 1)
        return false;
    return shadow_is_empty(shadow) ||
           (top->site && ((const struct ruby_control_frame *)top->position)->iseq != top->site);
}

/* Objects move and die, so addresses alone are no key. A definition's serial number is never used
 * again; a class's address holds until the next collection. */
__attribute__((always_inline)) static inline struct call_key key_of(const struct ruby_event *event)
{
    if (event->kind == EVENT_C_CALL)
        return (struct call_key){ { event->class, event->name,
                                    ((const struct ruby_object *)event->class)->class ^
                                        ruby_api.rb_gc_count() << 48 } };
    const struct ruby_object *entry =
        (const struct ruby_object *)ruby_environment_of(event->frame)->method;
    if (UNLIKELY(!ruby_is_pointer((ruby_value)entry) ||
                 (entry->flags & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_METHOD))
        return (struct call_key){ { event->frame->iseq, event->name, ruby_api.rb_gc_count() } };
    return (struct call_key){ { entry->fields[2], event->frame->iseq,
                                ((const uintptr_t *)entry->fields[0])[RUBY_DEFINITION_SERIAL] } };
}

static frame_word name_called_method(struct thread *thread, const struct ruby_event *event)
{
    struct ruby_reader reader = ruby_names_reader(thread, ruby_moment_at_safe_point());
    if (event->kind == EVENT_C_CALL)
        return ruby_methods_c_method(&reader, event->class, event->name, event->called_name);
    struct ruby_frames frames;
    struct ruby_frame frame;
    struct ruby_code_range function;
    open_frames(&frames, event->context);
    return ruby_frames_get(&frames, 0, &frame)
               ? ruby_methods_frame(&reader, &frame, NULL, &function)
               : 0;
}

static frame_word word_of(struct thread *thread, struct shadow *shadow,
                          const struct ruby_event *event, struct call_key key)
{
    __typeof__(&shadow->words[0]) known = &shadow->words[call_key_hash(key, 0, SHADOW_WORD_BITS)];
    if (!known->word || !call_key_equals(known->key, key)) {
        frame_word word = name_called_method(thread, event);
        known->key = key;
        known->word = word ? ruby_word_without_line(word) : ruby_word(RUBY_ROLE_UNREADABLE, 0, 0);
    }
    return known->word;
}

static void on_call(struct thread *thread, struct shadow *shadow, const struct ruby_event *event,
                    uintptr_t position)
{
    while (shadow->top->position <= position)
        shadow->top--;
    if (shadow->context != (uintptr_t)event->context || is_root_doubtful(shadow))
        read_stack(thread, shadow, event, position);
    struct call_key key = key_of(event);
    spool_ref labels = labels_of(thread, thread);
    const struct call_edge *edge = shadow_edge(shadow, key, labels);
    if (!shadow_edge_matches(shadow, edge, key, labels))
        shadow_remember(
            shadow, key, labels,
            shadow_find_path(thread, shadow, word_of(thread, shadow, event, key), labels));
    if (shadow_push(thread, shadow, edge->path, 1)) {
        shadow->top->position = position;
        shadow->top->site = 0;
    }
}

/* An exception announces the return of a method written in C before it pops its frame. */
static bool is_unwinding_c_method(const struct ruby_event *event)
{
    const struct ruby_environment *environment = ruby_environment_of(event->frame);
    if (event->kind != EVENT_C_RETURN ||
        (environment->flags & RUBY_FRAME_KIND_MASK) != RUBY_FRAME_C)
        return false;
    const struct ruby_object *entry = (const struct ruby_object *)environment->method;
    return entry->fields[1] == event->called_name && entry->fields[2] == event->class;
}

static void on_return(struct thread *thread, struct shadow *shadow, const struct ruby_event *event,
                      uintptr_t position)
{
    if (UNLIKELY(shadow->context != (uintptr_t)event->context))
        read_stack(thread, shadow, event, 0);
    if (UNLIKELY(shadow->top->position != position) && is_unwinding_c_method(event))
        position += ruby_vm.target.layout.frame_bytes;
    while (shadow->top->position <= position)
        shadow->top--;
}

static inline uintptr_t position_of(const struct ruby_event *event)
{
    return (uintptr_t)event->frame - (event->kind >= EVENT_C_CALL);
}

static void on_any_event(void *argument)
{
    const struct ruby_event *event = argument;
    struct thread *thread = current_thread;
    struct shadow *shadow = *shadow_slot(thread);
    uintptr_t position = position_of(event);
    if (event->kind & (EVENT_CALL | EVENT_C_CALL)) {
        on_call(thread, shadow, event, position);
    } else if (event->kind != EVENT_THREAD_END) {
        on_return(thread, shadow, event, position);
    } else {
        shadow->top = shadow->calls;
        shadow->context = 0;
    }
}

/* Nearly every event is the top call's return, or a call along a remembered edge. */
static inline bool on_usual_event(struct thread *thread, struct shadow *shadow,
                                  const struct ruby_event *event, uintptr_t position)
{
    if (UNLIKELY(shadow->context != (uintptr_t)event->context))
        return false;
    if (event->kind & (EVENT_RETURN | EVENT_C_RETURN)) {
        if (UNLIKELY(shadow->top->position != position))
            return false;
        shadow->top--;
        return true;
    }
    if (UNLIKELY(event->kind == EVENT_THREAD_END || shadow->top->position <= position ||
                 is_root_doubtful(shadow) || !shadow_has_room(shadow)))
        return false;
    spool_ref labels = labels_of(thread, thread);
    struct call_key key = key_of(event);
    const struct call_edge *edge = shadow_edge(shadow, key, labels);
    if (UNLIKELY(!shadow_edge_matches(shadow, edge, key, labels)))
        return false;
    struct call *call = shadow_push_edge(shadow, edge);
    call->position = position;
    call->site = 0;
    return true;
}

/* Leaves the agent. A call that would overflow the machine stack within a few more levels, and then
 * inside this hook, gets its exception now. */
__attribute__((noinline)) static void on_unusual_event(struct thread *thread, struct shadow *shadow,
                                                       const struct ruby_event *event,
                                                       uintptr_t machine_stack)
{
    enum machine_stack_room room = machine_stack_room();
    if (shadow->context != (uintptr_t)event->context)
        shadow->checked_stack = UINTPTR_MAX;
    bool overflows = room == STACK_ROOM_NONE && (event->kind & (EVENT_CALL | EVENT_C_CALL));
    if (LIKELY(room == STACK_ROOM_PLENTY)) {
        shadow->checked_stack = LESSER(shadow->checked_stack, machine_stack);
        on_any_event((void *)event);
    } else if (!overflows) {
        thread_call_with_room(thread, MACHINE_STACK_PLENTY_BYTES, on_any_event, (void *)event);
    }
    thread_leave(thread);
    if (overflows)
        raise_error(*stack_error, "stack level too deep");
}

static void on_event(ruby_value unused, const struct ruby_event *event)
{
    (void)unused;
    struct thread *thread = LIKELY(shadow_is_wanted) ? thread_enter() : NULL;
    if (UNLIKELY(!thread))
        return;
    struct shadow *shadow = shadow_of(thread);
    if (LIKELY(shadow)) {
        uintptr_t machine_stack = (uintptr_t)__builtin_dwarf_cfa();
        shadow_advance(shadow);
        if (UNLIKELY(machine_stack < shadow->checked_stack ||
                     !on_usual_event(thread, shadow, event, position_of(event)))) {
            on_unusual_event(thread, shadow, event, machine_stack);
            return;
        }
    }
    thread_leave(thread);
}

static void practise(void)
{
    ruby_value depth = CALIBRATION_DEPTH << 1 | 1;
    ruby_api.rb_funcallv(practice_object, ruby_api.rb_intern("fib"), 1, &depth);
}

/* The cost of an event is mostly the VM's, so it is measured on Ruby code. */
static ruby_value calibrate_and_hook(ruby_value unused)
{
    int failure = 0;
    volatile ruby_value object =
        evaluate("Class.new { def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2) }.new", &failure);
    practice_object = object;
    double bare_paces = failure ? 0 : calibration_time(practise);
    ruby_api.rb_add_event_hook2(
        on_event, EVENT_CALL | EVENT_RETURN | EVENT_C_CALL | EVENT_C_RETURN | EVENT_THREAD_END,
        ruby_api.nil, HOOK_IS_SAFE | HOOK_TAKES_RAW_EVENT);
    is_hooked = true;
    if (!failure)
        calibration_run(practise, bare_paces);
    return object ? unused : ruby_api.nil;
}

static void unhook(void)
{
    if (is_hooked)
        ruby_api.rb_remove_event_hook(on_event);
    is_hooked = false;
}

static void explain_refusal(void)
{
    struct thread *thread = thread_enter();
    if (thread) {
        writer_note(&thread->writer, true,
                    "this Ruby's calls cannot be traced, because chiri does not know its frames; "
                    "use -m cpu, or Ruby 3.1 to 4.0");
        thread_leave(thread);
    }
}

static void begin_tracing(void)
{
    if (!shadow_is_wanted || !session->epoch)
        return;
    evaluate = (__typeof__(evaluate))ruby_symbol("rb_eval_string_protect");
    raise_error = (__typeof__(raise_error))ruby_symbol("rb_raise");
    stack_error = ruby_symbol("rb_eSysStackError");
    if (!ruby_vm_is_readable() || !ruby_api.rb_add_event_hook2 || !ruby_api.rb_remove_event_hook ||
        !evaluate || !raise_error || !stack_error) {
        explain_refusal();
        return;
    }
    unhook();
    shadow_is_interpreters = true;
    ruby_call_uninterrupted(calibrate_and_hook, ruby_api.nil);
}

static void begin_at_safe_point(void *unused)
{
    (void)unused;
    begin_tracing();
}

/* A VM that starts later is the client's to see. The child of a fork has the hook already. */
static bool start(const struct recording_settings *settings, bool is_forked)
{
    static struct ruby_job job = { .run = begin_at_safe_point };
    if (!(settings->meters & METER_BIT(METER_CALLS)))
        return false;
    if (!is_forked && ruby_vm_is_ready() && ruby_api.ruby_native_thread_p()) {
        ruby_job_prepare(&job);
        ruby_job_trigger(&job);
    }
    return true;
}

/* Without the GVL the hook must stay, and then does nothing. */
static void stop(struct thread *thread)
{
    (void)thread;
    if (is_hooked && ruby_api.ruby_thread_has_gvl_p())
        unhook();
}

static const struct feature ruby_calls_feature = { .id = FEATURE_RUBY_CALLS,
                                                   .start = start,
                                                   .stop = stop };
REGISTRY_ADD(chiri_features, ruby_calls_feature);

const struct ruby_client ruby_calls_client = { .ready = begin_tracing, .ending = unhook };
