/* A control frame is told by two words, its pc and its method. Frames that are as they were at the
 * last object cost one comparison each, and most others one look-up in a cache. */
#include "agent/ruby/allocations/sites.h"

#include "agent/ruby/allocations/top_pc.h"
#include "agent/ruby/api.h"
#include "agent/ruby/moment.h"
#include "agent/ruby/names.h"
#include "agent/ruby/vm.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"
#include "common/ruby/description.h"

enum {
    MAX_FRAMES = 2048,
    EDGE_BITS = 15,
    /* A method's word is even, which leaves room for these. */
    KEY_IS_TOP = 1,
    KEY_IS_GAP = 3,
};

#define NO_ROOM UINT32_MAX

struct frame_key {
    uintptr_t pc;
    ruby_value method;
};

struct edge {
    struct frame_key key;
    spool_ref parent;
    spool_ref node; /* `parent` again for a frame that is left out */
    uint64_t generation;
};

static struct caches {
    struct edge edges[1 << EDGE_BITS];
    struct step {
        struct frame_key key;
        spool_ref node;
    } last_path[MAX_FRAMES + 1];
} * caches;

static size_t last_depth;
static uint64_t generation = 1;
static uintptr_t function_of_new;

bool sites_prepare(void)
{
    if (caches)
        return true;
    top_pc_prepare();
    function_of_new = (uintptr_t)ruby_symbol("rb_class_new_instance_pass_kw");
    caches = system_map_zeroes(sizeof *caches);
    return caches != NULL;
}

void sites_forget(void)
{
    generation++;
    last_depth = 0;
}

/* The pc of a method written in C may be anything. */
static inline struct frame_key key_of(uintptr_t address)
{
    const struct ruby_control_frame *frame = (const struct ruby_control_frame *)address;
    return (struct frame_key){ frame->iseq ? frame->pc : 0, ruby_environment_of(frame)->method };
}

static inline bool keys_equal(struct frame_key left, struct frame_key right)
{
    return ((left.pc ^ right.pc) | (left.method ^ right.method)) == 0;
}

static bool is_class_new(struct stack_window *memory, const struct ruby_frame *frame)
{
    struct ruby_identity identity;
    return !frame->iseq && ruby_identity_read(&ruby_vm.target, memory, frame, &identity) &&
           identity.function == function_of_new;
}

/* 0 for a frame that is left out: one of the VM's own, or the Class#new that makes the object. Ruby
 * 4.0 has no frame for that. */
static frame_word word_of(struct thread *thread, const struct ruby_context *context,
                          uintptr_t address)
{
    struct ruby_frames frames;
    struct ruby_frame frame;
    ruby_frames_open(&frames, &ruby_vm.target, &ruby_direct_memory, context, NULL);
    if (!ruby_frames_get(
            &frames, (address - context->top_frame) / ruby_vm.target.layout.frame_bytes, &frame))
        return 0;
    struct ruby_reader reader = ruby_names_reader(thread, ruby_moment_at_safe_point());
    if (address == context->top_frame) {
        if (is_class_new(reader.moment.live, &frame))
            return 0;
        frame.pc = top_pc_correct(reader.moment.live, &frame);
    }
    struct ruby_code_range function;
    frame_word word = ruby_methods_frame(&reader, &frame, NULL, &function);
    return word ? word : ruby_word(RUBY_ROLE_UNREADABLE, 0, 0);
}

static inline spool_ref follow_edge(struct thread *thread, const struct ruby_context *context,
                                    uintptr_t address, struct frame_key key, spool_ref parent)
{
    uint64_t hash = ((key.pc ^ key.method << 16) + ((uint64_t)parent << 32)) * HASH_GOLDEN_RATIO;
    struct edge *edge = &caches->edges[hash >> (64 - EDGE_BITS)];
    if (LIKELY(keys_equal(edge->key, key) && edge->parent == parent &&
               edge->generation == generation))
        return edge->node;
    frame_word word =
        key.method == KEY_IS_GAP ? frame_pseudo(PSEUDO_OMITTED) : word_of(thread, context, address);
    spool_ref node = word ? tree_child(thread->writer.spool, parent, word) : parent;
    if (word && !node)
        return NO_ROOM;
    *edge = (struct edge){ key, parent, node, generation };
    return node;
}

spool_ref sites_named(struct thread *thread, spool_ref stack, const char *text)
{
    uint32_t name = names_use(thread, names_intern(text, strlen(text)));
    return tree_child(thread->writer.spool, stack, frame_make(FRAME_NAMED, name));
}

spool_ref sites_find(struct thread *thread, const struct ruby_event *event)
{
    const struct ruby_context *context = event->context;
    const size_t stride = ruby_vm.target.layout.frame_bytes;
    const uintptr_t top = context->top_frame;
    uintptr_t address = context->stack + context->stack_words * sizeof(ruby_value) - stride;
    /* Of a stack that is too deep, both ends are kept. */
    const uintptr_t gap =
        address - top >= MAX_FRAMES * stride ? address - MAX_FRAMES / 2 * stride : 0;

    struct step *path = caches->last_path;
    struct step *step = path;
    const struct step *known_end = path + last_depth;
    for (uintptr_t end = GREATER(gap, top);
         address > end && step < known_end && keys_equal(step->key, key_of(address)); step++)
        address -= stride;

    spool_ref node = step > path ? step[-1].node : 0;
    for (; address >= top; address -= stride, step++) {
        struct frame_key key = key_of(address);
        key.method |= address == top ? KEY_IS_TOP : 0;
        if (UNLIKELY(address == gap)) {
            key = (struct frame_key){ .method = KEY_IS_GAP };
            address = top + MAX_FRAMES / 2 * stride;
        }
        node = follow_edge(thread, context, address, key, node);
        if (UNLIKELY(node == NO_ROOM))
            break;
        *step = (struct step){ key, node };
    }
    last_depth = (size_t)(step - path);
    if (UNLIKELY(node == NO_ROOM))
        return 0;
    return LIKELY(node) ? node : sites_named(thread, 0, "[no Ruby frame]");
}
