#include "tool/analysis/grouping.h"

#include <math.h>
#include <string.h>

#include "tool/analysis/holders.h"
#include "tool/analysis/labels.h"
#include "tool/analysis/own.h"
#include "tool/model/language.h"
#include "tool/util/word_map.h"

#define LABEL_PREFIX "label:"

static const char *const kind_names[BY_LABEL] = {
    [BY_FUNCTION] = "function", [BY_LINE] = "line",     [BY_FILE] = "file",
    [BY_MODULE] = "module",     [BY_THREAD] = "thread", [BY_PROCESS] = "process",
    [BY_CATEGORY] = "category", [BY_CLASS] = "class",   [BY_HOLDER] = "holder",
};

bool grouping_parse(const char *text, struct grouping_key *key, struct error *error)
{
    size_t prefix = strlen(LABEL_PREFIX);
    if (strncmp(text, LABEL_PREFIX, prefix) == 0 && text[prefix]) {
        *key = (struct grouping_key){ BY_LABEL, text + prefix };
        return true;
    }
    for (enum grouping_kind kind = 0; kind < BY_LABEL; kind++) {
        if (strcmp(text, kind_names[kind]) == 0) {
            *key = (struct grouping_key){ kind };
            return true;
        }
    }
    return error_set_usage(error,
                           "--by takes function, line, file, module, thread, process, category, "
                           "class, holder or label:NAME, not \"%s\"",
                           text);
}

const char *grouping_title(struct grouping_key key)
{
    return key.kind == BY_LABEL ? key.label : kind_names[key.kind];
}

struct grouper {
    const struct profile *profile;
    struct grouping *grouping;
    struct word_map known; /* identity -> group */
    struct word_map pairs;
};

/* The group of this identity; a new one takes the name. */
static uint32_t group_for(struct grouper *grouper, uint64_t identity, function_id function,
                          const char *name)
{
    uint64_t *group = word_map_at(&grouper->known, identity);
    if (!*group)
        *group = VECTOR_PUSH(&grouper->grouping->groups, (struct group){ name, function });
    return (uint32_t)*group;
}

PRINTF_LIKE(4)
static uint32_t group_formatted(struct grouper *grouper, uint64_t identity, function_id function,
                                const char *format, ...)
{
    const uint64_t *known = word_map_find(&grouper->known, identity);
    if (known)
        return (uint32_t)*known;
    struct buffer name = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&name, format, arguments);
    va_end(arguments);
    const char *copy = arena_copy(&grouper->grouping->names, name.bytes, name.size);
    buffer_free(&name);
    return group_for(grouper, identity, function, copy);
}

static const char *text_or(const struct profile *profile, string_id id, const char *otherwise)
{
    return id ? profile_string(profile, id) : otherwise;
}

static uint32_t group_by_text(struct grouper *grouper, string_id text, function_id function)
{
    return group_for(grouper, text, function, text_or(grouper->profile, text, "[unknown]"));
}

/* Numbers pairs of ids from 1, so that an identity fits in one word. */
static uint32_t number_pair(struct grouper *grouper, uint32_t first, uint32_t second)
{
    uint64_t *number = word_map_at(&grouper->pairs, word_pair(first, second));
    *number = *number ? *number : grouper->pairs.entries.count;
    return (uint32_t)*number;
}

static uint32_t group_function(struct grouper *grouper, function_id id)
{
    const struct profile *profile = grouper->profile;
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    if (grouper->grouping->key.kind == BY_CLASS)
        return function->owner ? group_by_text(grouper, function->owner, 0) : 0;
    if (grouper->grouping->key.kind == BY_MODULE) {
        bool is_pseudo = function->kind == FUNCTION_PSEUDO && !module->name;
        return group_by_text(grouper, is_pseudo ? function->name : module->name, 0);
    }
    return group_for(grouper,
                     word_pair(number_pair(grouper, module->name, function->file), function->name),
                     id, text_or(profile, function->name, "[unknown]"));
}

static uint32_t group_source(struct grouper *grouper, const struct frame *frame)
{
    const struct profile *profile = grouper->profile;
    const struct function *function = &profile->functions.items[frame->function];
    string_id file = frame->file ? frame->file : function->file;
    if (grouper->grouping->key.kind == BY_LINE) {
        /* An interpreter's method that is written in C is part of the line that calls it. */
        if (!file && function->kind == FUNCTION_INTERPRETED)
            return 0;
        if (!file || !frame->line)
            return group_by_text(grouper, function->name, frame->function);
        uint32_t place =
            grouper->grouping->key.splits_lines ? number_pair(grouper, file, function->name) : file;
        return group_formatted(grouper, word_pair(frame->line, place), frame->function, "%s:%u",
                               profile_string(profile, file), frame->line);
    }
    string_id module = profile->modules.items[function->module].name;
    if (file || function->kind == FUNCTION_PSEUDO || !module)
        return group_by_text(grouper,
                             file || function->kind != FUNCTION_PSEUDO ? file : function->name, 0);
    return group_formatted(grouper, word_pair(1, module), 0, "[no source: %s]",
                           profile_string(profile, module));
}

/* What one function spent on one line. */
struct share {
    uint32_t group;
    function_id function;
    double self;
    double total;
};

typedef VECTOR(struct share) share_list;

static int compare_shares(const void *first, const void *second)
{
    const struct share *left = first;
    const struct share *right = second;
    if (left->group != right->group)
        return COMPARE(left->group, right->group);
    if (left->self != right->self)
        return COMPARE(right->self, left->self);
    return left->total != right->total ? COMPARE(right->total, left->total)
                                       : COMPARE(left->function, right->function);
}

static share_list find_shares(const struct profile *profile, const struct grouping *grouping)
{
    share_list shares = { 0 };
    VECTOR_RESERVE(&shares, profile->frames.count + 1);
    struct word_map indexes = { 0 };
    struct share *of_stack = memory_allocate(profile->stacks.count, sizeof *of_stack);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct share *share = &of_stack[profile->samples.items[i].stack];
        share->total = share->self +=
            fabs((double)profile_sample_values(profile, i)[profile->default_metric]);
    }
    for (size_t i = profile->stacks.count; i-- > 1;) {
        const struct stack *stack = &profile->stacks.items[i];
        struct share own = { grouping->of_frame[stack->frame],
                             profile->frames.items[stack->frame].function };
        of_stack[stack->parent].total += of_stack[i].total;
        if (!own.group) {
            of_stack[stack->parent].self += of_stack[i].self;
            continue;
        }
        uint64_t *index = word_map_at(&indexes, word_pair(own.group, own.function));
        *index = *index ? *index : VECTOR_PUSH(&shares, own) + 1;
        shares.items[*index - 1].self += of_stack[i].self;
        shares.items[*index - 1].total += of_stack[i].total;
    }
    free(of_stack);
    word_map_free(&indexes);
    VECTOR_SORT(&shares, compare_shares);
    return shares;
}

/* A line may hold several functions: a block, one-line methods, or the instances of a template. */
static void name_functions_of_lines(const struct profile *profile, struct grouping *grouping)
{
    enum { MOST_NAMED = 3 };
    share_list shares = find_shares(profile, grouping);
    for (size_t first = 0, end = 0; first < shares.count; first = end) {
        struct group *group = &grouping->groups.items[shares.items[first].group];
        group->function = shares.items[first].function;
        string_id leading = profile->functions.items[group->function].name;
        struct buffer names = { 0 };
        size_t count = 1;
        for (end++; end < shares.count && shares.items[end].group == shares.items[first].group;
             end++) {
            string_id name = profile->functions.items[shares.items[end].function].name;
            if (shares.items[end].self > 0 && name != leading && ++count <= MOST_NAMED + 1)
                buffer_format(&names, "%s, %s", count == 2 ? profile_string(profile, leading) : "",
                              count <= MOST_NAMED ? profile_string(profile, name) : "...");
        }
        if (count > 1)
            group->sharers = arena_copy(&grouping->names, names.bytes, names.size);
        buffer_free(&names);
    }
    VECTOR_FREE(&shares);
}

static void group_frames(struct grouper *grouper)
{
    const struct profile *profile = grouper->profile;
    enum grouping_kind kind = grouper->grouping->key.kind;
    uint32_t *of_frame = memory_allocate(profile->frames.count, sizeof *of_frame);
    uint32_t *of_function = memory_allocate(profile->functions.count, sizeof *of_function);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        if (kind == BY_LINE || kind == BY_FILE) {
            of_frame[i] = group_source(grouper, frame);
            continue;
        }
        if (!of_function[frame->function])
            of_function[frame->function] = group_function(grouper, frame->function);
        of_frame[i] = of_function[frame->function];
    }
    free(of_function);
    grouper->grouping->of_frame = of_frame;
    if (kind == BY_LINE && profile->metrics.count > 0)
        name_functions_of_lines(profile, grouper->grouping);
}

static uint32_t group_task(struct grouper *grouper, uint32_t index, uint32_t id, string_id name)
{
    if (index == 0)
        return 0;
    if (!id || !name)
        return id ? group_formatted(grouper, index, 0, "%u", id)
                  : group_for(grouper, index, 0, text_or(grouper->profile, name, "[unnamed]"));
    return group_formatted(grouper, index, 0, "%s (%u)", profile_string(grouper->profile, name),
                           id);
}

static uint32_t group_sample(struct grouper *grouper, const struct sample *sample,
                             const string_id *label_values)
{
    const struct profile *profile = grouper->profile;
    const struct thread *thread = &profile->threads.items[sample->thread];
    const struct process *process = &profile->processes.items[thread->process];
    enum category category = profile->stacks.items[sample->stack].category;
    if (label_values)
        return label_values[sample->labels]
                   ? group_by_text(grouper, label_values[sample->labels], 0)
                   : 0;
    if (grouper->grouping->key.kind == BY_THREAD)
        return group_task(grouper, sample->thread, thread->tid, thread->name);
    if (grouper->grouping->key.kind == BY_PROCESS)
        return group_task(grouper, thread->process, process->pid, process->name);
    return group_for(grouper, category, 0, language_category_name(profile, category));
}

static void group_samples(struct grouper *grouper, const char *label)
{
    const struct profile *profile = grouper->profile;
    string_id *label_values = label ? labels_values(profile, label) : NULL;
    uint32_t *of_sample = memory_allocate(profile->samples.count, sizeof *of_sample);
    for (size_t i = 0; i < profile->samples.count; i++)
        of_sample[i] = group_sample(grouper, &profile->samples.items[i], label_values);
    free(label_values);
    grouper->grouping->of_sample = of_sample;
}

static void group_holders(struct grouper *grouper)
{
    const struct profile *profile = grouper->profile;
    frame_id *frames = holders_frames(profile);
    uint32_t *of_sample = memory_allocate(profile->samples.count, sizeof *of_sample);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (sample->holder)
            of_sample[i] =
                group_function(grouper, profile->frames.items[frames[sample->holder]].function);
        else if (holders_is_contention(profile, sample))
            of_sample[i] = group_for(grouper, 0, 0, HOLDER_UNKNOWN);
    }
    free(frames);
    grouper->grouping->of_sample = of_sample;
}

struct grouping grouping_create(const struct profile *profile, struct grouping_key key)
{
    static const char *const leftovers[BY_KIND_COUNT] = {
        [BY_LINE] = "[no line]",
        [BY_THREAD] = "[no thread]",
        [BY_PROCESS] = "[no process]",
        [BY_CLASS] = "[no class]",
        [BY_HOLDER] = "[no wait for a lock]",
        [BY_LABEL] = "[no label]",
    };
    struct grouping grouping = { .key = key };
    struct grouper grouper = { .profile = profile, .grouping = &grouping };
    VECTOR_PUSH(&grouping.groups,
                (struct group){ leftovers[key.kind] ? leftovers[key.kind] : "[no stack]" });
    if (key.kind == BY_CLASS && labels_exist(profile, LABEL_CLASS))
        group_samples(&grouper, LABEL_CLASS);
    else if (key.kind == BY_HOLDER)
        group_holders(&grouper);
    else if (key.kind <= BY_MODULE || key.kind == BY_CLASS)
        group_frames(&grouper);
    else
        group_samples(&grouper, key.kind == BY_LABEL ? key.label : NULL);
    word_map_free(&grouper.known);
    word_map_free(&grouper.pairs);
    return grouping;
}

void grouping_free(struct grouping *grouping)
{
    VECTOR_FREE(&grouping->groups);
    free(grouping->of_frame);
    free(grouping->of_sample);
    arena_free(&grouping->names);
}

/* The last lines of a wait are those of a library's system call, and say nothing. It goes to the
 * program's own line, or else to an interpreter's. */
static void move_waits_to_lines(const struct profile *profile, uint32_t *groups)
{
    enum { NO_LINE, INTERPRETED_LINE, OWN_LINE };
    struct waiting_line {
        uint32_t group;
        uint32_t rank;
    };
    struct waiting_line *lines = memory_allocate(profile->stacks.count, sizeof *lines);
    bool *is_own = own_functions(profile);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        const struct frame *frame = &profile->frames.items[stack->frame];
        enum function_kind kind = profile->functions.items[frame->function].kind;
        uint32_t rank = !frame->line                   ? NO_LINE
                        : is_own[frame->function]      ? OWN_LINE
                        : kind == FUNCTION_INTERPRETED ? INTERPRETED_LINE
                                                       : NO_LINE;
        lines[i] = rank && rank >= lines[stack->parent].rank
                       ? (struct waiting_line){ groups[i], rank }
                       : lines[stack->parent];
        if (kind == FUNCTION_PSEUDO && frame->category == CATEGORY_WAITING && lines[i].group)
            groups[i] = lines[i].group;
    }
    free(is_own);
    free(lines);
}

uint32_t *grouping_of_stacks(const struct profile *profile, const struct grouping *grouping)
{
    uint32_t *groups = memory_allocate(profile->stacks.count, sizeof *groups);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        uint32_t own = grouping->of_frame[stack->frame];
        groups[i] = own ? own : groups[stack->parent];
    }
    if (grouping->key.kind == BY_LINE && labels_exist(profile, LABEL_STATE))
        move_waits_to_lines(profile, groups);
    return groups;
}

uint32_t *grouping_of_functions(const struct profile *profile, const struct grouping *grouping)
{
    uint32_t *groups = memory_allocate(profile->functions.count, sizeof *groups);
    for (size_t i = profile->frames.count; grouping->key.kind != BY_LINE && i-- > 0;) {
        const struct frame *frame = &profile->frames.items[i];
        bool is_at_home =
            !frame->file || frame->file == profile->functions.items[frame->function].file;
        if (is_at_home || !groups[frame->function])
            groups[frame->function] = grouping->of_frame[i];
    }
    return groups;
}
