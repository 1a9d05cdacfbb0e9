#include "tool/decode/stacks.h"

#include "common/spool/api.h"
#include "common/spool/spans.h"
#include "tool/decode/span_labels.h"
#include "tool/model/builder.h"

struct pending_node {
    spool_ref ref;
    frame_word word;
};

typedef VECTOR(struct pending_node) pending_list;

frame_id stacks_pseudo_frame(struct profile *profile, enum pseudo_frame which)
{
    static const struct {
        const char *name;
        enum category category;
    } frames[PSEUDO_COUNT] = {
        [PSEUDO_KERNEL] = { FRAME_NAME_KERNEL, CATEGORY_KERNEL },
        [PSEUDO_OMITTED] = { FRAME_NAME_OMITTED, CATEGORY_NATIVE },
        [PSEUDO_TRUNCATED] = { FRAME_NAME_TRUNCATED, CATEGORY_NATIVE },
        [PSEUDO_PROFILER] = { "[profiler]", CATEGORY_PROFILER },
        [PSEUDO_BLOCKED] = { "[signal blocked]", CATEGORY_NATIVE },
        [PSEUDO_UNSAMPLED] = { "[unsampled]", CATEGORY_NATIVE },
        [PSEUDO_STARTUP] = { "[startup]", CATEGORY_KERNEL },
        [PSEUDO_NO_ROOM] = { "[no room]", CATEGORY_NATIVE },
    };
    return builder_pseudo_frame(profile, frames[which].name, frames[which].category);
}

static frame_id unknown_frame(struct profile *profile, const char *name, enum function_kind kind)
{
    struct function function = { .name = builder_string(profile, name),
                                 .kind = kind,
                                 .flags = FUNCTION_UNNAMED };
    enum category category = kind == FUNCTION_GENERATED ? CATEGORY_JIT_CODE : CATEGORY_NATIVE;
    return builder_frame(profile, (struct frame){ .function = builder_function(profile, function),
                                                  .category = category });
}

static stack_id extend_with_native(struct profile *profile, const struct image_module *module,
                                   const struct stack_step *step)
{
    stack_id stack = step->stack;
    /* The agent's wrappers and hooks are no part of the program. */
    if (module->record.flags & MODULE_IS_AGENT)
        return stack;
    struct frame_list frames = symbolizer_resolve(module->binary, frame_native_address(step->word));
    for (size_t i = 0; i < frames.count; i++)
        stack = builder_stack(profile, stack, frames.items[i]);
    return stack;
}

static stack_id extend_with_own_kinds(struct image *image, const struct stack_step *step)
{
    struct profile *profile = image->finalize->profile;
    enum frame_kind kind = frame_kind_of(step->word);
    uint64_t payload = frame_payload(step->word);
    const struct image_module *module =
        kind == FRAME_NATIVE ? image_module(image, frame_native_module(step->word)) : NULL;
    if (module)
        return extend_with_native(profile, module, step);

    frame_id frame;
    string_id name = kind == FRAME_NAMED ? image_name(image, payload) : 0;
    if (kind == FRAME_PSEUDO && payload < PSEUDO_COUNT)
        frame = stacks_pseudo_frame(profile, payload);
    else if (name)
        frame = builder_pseudo_frame(profile, profile_string(profile, name), CATEGORY_NATIVE);
    else if (kind == FRAME_GENERATED)
        frame = unknown_frame(profile, "[generated code]", FUNCTION_GENERATED);
    else
        frame = unknown_frame(profile, "[unknown]", FUNCTION_PSEUDO);
    return builder_stack(profile, step->stack, frame);
}

static void extend(struct image *image, struct stack_step *step)
{
    for (enum reader_id id = 0; id < READER_COUNT; id++) {
        const struct reader *reader = reader_with_id(id);
        if (reader && reader->extend_stack && reader->extend_stack(image, step))
            return;
    }
    step->stack = extend_with_own_kinds(image, step);
}

/* Moves `ref` to its parent. False, with `ref` at 0, for a node that cannot be one. */
static bool climb(struct image *image, spool_ref *ref, pending_list *pending)
{
    struct spool_node node;
    struct cursor cursor = image_cursor_at(image, *ref);
    bool is_sound = cursor_read(&cursor, &node, sizeof node) && node.parent < *ref;
    if (is_sound)
        VECTOR_PUSH(pending, (struct pending_node){ .ref = *ref, .word = node.frame });
    image->finalize->damaged_items += !is_sound;
    *ref = is_sound ? node.parent : 0;
    return is_sound;
}

static const struct resolved_node *find_resolved(const struct image *image, spool_ref ref,
                                                 int64_t time_ns)
{
    const uint64_t *index = word_map_find(&image->node_indexes, ref);
    const struct resolved_node *node = index ? &image->nodes.items[*index - 1] : NULL;
    return node && node->valid_from_ns <= time_ns && time_ns < node->valid_until_ns ? node : NULL;
}

static void remember(struct image *image, spool_ref ref, const struct stack_step *step)
{
    uint64_t *index = word_map_at(&image->node_indexes, ref);
    if (*index == 0)
        *index = VECTOR_PUSH(&image->nodes, (struct resolved_node){ 0 }) + 1;
    image->nodes.items[*index - 1] =
        (struct resolved_node){ step->stack, step->valid_from_ns, step->valid_until_ns };
}

stack_id image_stack(struct image *image, spool_ref stack, int64_t time_ns)
{
    struct profile *profile = image->finalize->profile;
    if (stack == SPOOL_STACK_NO_ROOM)
        return builder_stack(profile, 0, stacks_pseudo_frame(profile, PSEUDO_NO_ROOM));
    struct stack_step step = { .time_ns = time_ns,
                               .valid_from_ns = INT64_MIN,
                               .valid_until_ns = INT64_MAX };
    pending_list pending = { 0 };
    while (stack) {
        const struct resolved_node *known = find_resolved(image, stack, time_ns);
        if (known) {
            step.stack = known->stack;
            step.valid_from_ns = known->valid_from_ns;
            step.valid_until_ns = known->valid_until_ns;
            break;
        }
        if (!climb(image, &stack, &pending))
            step.stack = builder_stack(profile, 0, stacks_pseudo_frame(profile, PSEUDO_TRUNCATED));
    }
    for (size_t i = pending.count; i-- > 0;) {
        step.word = pending.items[i].word;
        extend(image, &step);
        remember(image, pending.items[i].ref, &step);
    }
    VECTOR_FREE(&pending);
    return step.stack ? step.stack
                      : builder_stack(profile, 0, stacks_pseudo_frame(profile, PSEUDO_PROFILER));
}

/* Spans come first, so that a label which the program has set itself overrides theirs. */
static labels_id add_label(struct profile *profile, labels_id set, string_id key, string_id value)
{
    if (strcmp(profile_string(profile, key), THREAD_PROFILE_KEY) == 0)
        return set;
    return strcmp(profile_string(profile, key), SPAN_LABEL_KEY) == 0
               ? span_labels_rebase(profile, set, 0, span_labels_of_path(profile, value))
               : builder_labels(profile, set, key, value);
}

labels_id image_labels(struct image *image, spool_ref labels)
{
    pending_list pending = { 0 };
    const uint64_t *known = NULL;
    while (labels && !(known = word_map_find(&image->label_sets, labels)))
        climb(image, &labels, &pending);
    labels_id set = known ? *known : 0;
    for (size_t i = pending.count; i-- > 0;) {
        uint64_t pair = frame_payload(pending.items[i].word);
        string_id key = image_name(image, pair >> LABEL_KEY_SHIFT);
        if (key)
            set = add_label(image->finalize->profile, set, key,
                            image_name(image, pair % (UINT64_C(1) << LABEL_KEY_SHIFT)));
        *word_map_at(&image->label_sets, pending.items[i].ref) = set;
    }
    VECTOR_FREE(&pending);
    return set;
}
