#include "common/ruby/stack.h"

enum { MAX_NATIVE_FRAME_BYTES = 8 << 20 };

/* Frames are gathered from the leaf, and so backwards. */
struct gatherer {
    const struct ruby_reader *reader;
    const struct ruby_frames *frames;
    struct ruby_memo *memo;
    struct ruby_jit_place top;
    struct weave *weave;
    struct ruby_placing *first_placing;
};

enum ruby_ownership ruby_stack_ownership(const struct walk *walk,
                                         const struct ruby_context *context)
{
    uintptr_t tag = context->tag;
    for (size_t i = 0; i + 1 < walk->count; i++) {
        uintptr_t sp = walk->frames[i].sp;
        if (tag >= sp && tag < walk->frames[i + 1].sp &&
            (tag - sp < MAX_NATIVE_FRAME_BYTES ||
             frame_kind_of(walk->frames[i].word) == FRAME_PSEUDO))
            return RUBY_OWN;
    }
    const struct walked_frame *last = &walk->frames[walk->count - 1];
    bool is_beyond =
        last->word == frame_pseudo(PSEUDO_TRUNCATED) && tag - last->sp < MAX_NATIVE_FRAME_BYTES;
    return is_beyond ? RUBY_PERHAPS_OWN : RUBY_NOT_OWN;
}

/* The top frame is compiled when generated code lies above the innermost vm_exec. */
static struct ruby_jit_place find_jit_place(const struct ruby_native_stack *native,
                                            struct ruby_code_range exec)
{
    const struct walk *walk = native->walk;
    for (size_t i = 0; walk->has_generated && i < walk->count; i++) {
        frame_word word = walk->frames[i].word;
        if (ruby_range_holds(exec, word))
            break;
        if (frame_kind_of(word) == FRAME_GENERATED) {
            bool is_return = i > 0 || !native->is_interrupted;
            return (struct ruby_jit_place){ frame_payload(word) + is_return, is_return };
        }
    }
    return (struct ruby_jit_place){ 0 };
}

static void prepend(struct gatherer *gatherer, frame_word word, struct ruby_placing placing)
{
    weave_prepend(gatherer->weave, word);
    *--gatherer->first_placing = placing;
}

static void gather_anew(struct gatherer *gatherer, size_t index, struct ruby_memo_frame *kept)
{
    const struct ruby_reader *reader = gatherer->reader;
    struct ruby_frame frame;
    if (!ruby_frames_get(gatherer->frames, index, &frame))
        return;
    struct ruby_naming naming =
        ruby_methods_name(reader, &frame, index == 0 ? &gatherer->top : NULL);
    struct ruby_placing placing = { naming.function.start,
                                    (uint16_t)LESSER(naming.function.size, UINT16_MAX),
                                    frame.starts_run };
    if (kept)
        ruby_memo_keep(kept, reader, &naming, placing);
    /* Outside the collector, a top frame that makes no sense is not there yet. */
    if (naming.word)
        prepend(gatherer, naming.word, placing);
    else if (index > 0 || reader->moment.is_collecting || reader->moment.is_late)
        prepend(gatherer, ruby_word(RUBY_ROLE_UNREADABLE, 0, 0), placing);
}

static void gather(struct gatherer *gatherer, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        struct ruby_memo_frame *kept = ruby_memo_at(gatherer->memo, gatherer->frames, i);
        if (kept && kept->word)
            prepend(gatherer, kept->word, kept->placing);
        else
            gather_anew(gatherer, i, kept);
    }
}

static void gather_all(struct gatherer *gatherer)
{
    size_t count = gatherer->frames->count;
    size_t room = weave_room(gatherer->weave);
    size_t gap = LESSER(gatherer->frames->gap, count);
    if (count <= room && !gap) {
        gather(gatherer, 0, count);
    } else if (room > 0) {
        size_t kept = (room - 1) / 2;
        gather(gatherer, 0, gap ? LESSER(gap, kept) : kept);
        prepend(gatherer, frame_pseudo(PSEUDO_OMITTED), (struct ruby_placing){ 0 });
        gather(gatherer, count - LESSER(count - gap, kept), count);
    }
}

static struct ruby_code_range range_of(const struct ruby_target *target, frame_word vm_start,
                                       struct ruby_span function)
{
    size_t offset = function.size > 0 ? function.start - target->module.start : 0;
    return (struct ruby_code_range){ vm_start + offset, (uint32_t)function.size };
}

void ruby_stack_weave(const struct ruby_reader *reader, const struct ruby_frames *frames,
                      const struct ruby_native_stack *native, struct weave *weave)
{
    const struct ruby_target *target = reader->target;
    struct ruby_places places = {
        .native = native->walk->frames,
        .native_count = native->walk->count,
        .exec = range_of(target, native->vm_start, target->exec),
        .interpreter = range_of(target, native->vm_start, target->interpreter),
        .c_caller = range_of(target, native->vm_start, target->c_caller),
        .call_sites = native->call_sites,
    };
    struct ruby_placing placings[WEAVE_MAX_FRAMES];
    struct ruby_placing *end = placings + COUNT_OF(placings);
    struct gatherer gatherer = { reader, frames, native->memo, find_jit_place(native, places.exec),
                                 weave,  end };
    if (native->memo)
        ruby_memo_check(native->memo, reader, frames);
    gather_all(&gatherer);

    places.ruby = weave->storage->frames + weave_room(weave);
    places.placings = gatherer.first_placing;
    places.ruby_count = (size_t)(end - gatherer.first_placing);
    ruby_places_find(&places, weave);
    if (reader->moment.is_collecting)
        weave_add_run(
            weave, (struct weave_run){ .place = (uint16_t)places.native_count,
                                       .last = ruby_word(RUBY_ROLE_GC, 0, reader->moment.phase) });
}
