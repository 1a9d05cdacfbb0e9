#include "tool/analysis/filters.h"

#include <stdio.h>
#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/own.h"
#include "tool/analysis/pattern.h"

const char *const filter_names[FILTER_KIND_COUNT] = {
    [FILTER_FOCUS] = "focus",   [FILTER_IGNORE] = "ignore",   [FILTER_HIDE] = "hide",
    [FILTER_THREAD] = "thread", [FILTER_PROCESS] = "process", [FILTER_LABEL] = "label",
    [FILTER_OWN] = "own",       [FILTER_SPAN] = "span",       [FILTER_INSTANCE] = "instance",
};

static void filter_stacks(const struct profile *profile, const bool *matches, bool is_wanted,
                          struct filter_result *result)
{
    bool *has_match = memory_allocate(profile->stacks.count, sizeof *has_match);
    for (size_t i = 1; i < profile->stacks.count; i++)
        has_match[i] = has_match[profile->stacks.items[i].parent] ||
                       matches[profile_leaf(profile, i)->function];
    for (size_t i = 0; i < profile->samples.count; i++)
        result->drops_sample[i] |= has_match[profile->samples.items[i].stack] != is_wanted;
    free(has_match);
}

static bool require_stacks(const struct profile *profile, const char *option, struct error *error)
{
    return !profile->has_edges_only ||
           error_set(error,
                     "%s needs whole stacks, and this profile has only callers and callees; "
                     "use chiri report --peek",
                     option);
}

static bool filter_own(const struct profile *profile, const char *path,
                       struct filter_result *result, struct error *error)
{
    if (!require_stacks(profile, "--own", error))
        return false;
    if (!result->is_own)
        result->is_own = memory_allocate(profile->functions.count, sizeof(bool));
    if (*path)
        return own_mark_path(profile, path, result->is_own) ||
               error_set(error,
                         "--own: no function of the profile is in \"%s\"; chiri report --by file "
                         "shows their paths, and --by module the gems and libraries",
                         path);
    bool *is_own = own_functions(profile);
    bool is_any = profile->samples.count == 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        result->is_own[i] |= is_own[i];
        is_any |= is_own[i];
    }
    free(is_own);
    return is_any ||
           error_set(error, "--own: all of this profile's code is in gems, packages or libraries; "
                            "say which is yours with --own=PATH, or by its name in chiri report "
                            "--by module");
}

static bool filter_functions(const struct profile *profile, const struct filter *filter,
                             const char *option, struct filter_result *result, struct error *error)
{
    if (!require_stacks(profile, option, error))
        return false;
    bool *matches = pattern_match_code(profile, filter->pattern, option, error);
    if (!matches)
        return false;
    if (filter->kind == FILTER_HIDE) {
        result->hides_by_pattern = true;
        for (size_t i = 0; i < profile->functions.count; i++)
            result->hides_function[i] |= matches[i];
    } else {
        filter_stacks(profile, matches, filter->kind == FILTER_FOCUS, result);
    }
    free(matches);
    return true;
}

/* A number is an id: 12 must not find worker-120. */
static bool is_task(const regex_t *regex, const char *pattern, uint32_t id, const char *name)
{
    if (*pattern && !pattern[strspn(pattern, "0123456789")])
        return strtoull(pattern, NULL, 10) == id;
    /* The first word of a command line is the program's name. */
    char *program = memory_format("%.*s", (int)strcspn(name, " "), name);
    bool matches = strcmp(name, pattern) == 0 || strcmp(program, pattern) == 0 ||
                   pattern_matches(regex, name) || pattern_matches(regex, program);
    free(program);
    return matches;
}

static bool filter_threads(const struct profile *profile, const struct filter *filter,
                           const char *option, struct filter_result *result, struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, profile, filter->pattern, option, error))
        return false;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        const struct process *process = &profile->processes.items[thread->process];
        bool by_thread = filter->kind == FILTER_THREAD;
        result->spans.drops_thread[i] |=
            !is_task(&regex, filter->pattern, by_thread ? thread->tid : process->pid,
                     profile_string(profile, by_thread ? thread->name : process->name));
    }
    regfree(&regex);
    return true;
}

static bool filter_label_values(const struct profile *profile, const string_id *values,
                                const char *pattern, bool *drops_labels, struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, profile, pattern, "--label", error))
        return false;
    for (size_t i = 0; i < profile->labels.count; i++) {
        const char *value = profile_string(profile, values[i]);
        drops_labels[i] = strcmp(value, pattern) != 0 && !pattern_matches_whole(&regex, value);
    }
    regfree(&regex);
    return true;
}

static bool filter_labels(const struct profile *profile, const char *text,
                          struct filter_result *result, struct error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_set_usage(error, "--label takes NAME=REGEX, as in op=add, not \"%s\"", text);
    char *key = memory_format("%.*s", (int)(equals - text), text);
    string_id *values = labels_require(profile, key, error) ? labels_values(profile, key) : NULL;
    bool *drops = memory_allocate(profile->labels.count, sizeof *drops);
    bool is_valid = values && filter_label_values(profile, values, equals + 1, drops, error);
    for (size_t i = 0; i < profile->samples.count; i++)
        result->drops_sample[i] |= drops[profile->samples.items[i].labels];
    /* A span is in no one state, and of no class. */
    bool is_of_spans = strcmp(key, LABEL_STATE) != 0 && strcmp(key, LABEL_CLASS) != 0;
    for (size_t i = 0; is_of_spans && i < profile->labels.count; i++)
        result->spans.drops_labels[i] |= drops[i];
    result->spans.is_by_name |= strcmp(key, LABEL_REQUEST) == 0 || strcmp(key, LABEL_JOB) == 0;
    free(drops);
    free(values);
    free(key);
    return is_valid;
}

static bool apply(const struct profile *profile, const struct filter *filter,
                  struct filter_result *result, struct error *error)
{
    char option[16];
    snprintf(option, sizeof option, "--%s", filter_names[filter->kind]);
    if (filter->kind == FILTER_SPAN)
        return span_filters_by_name(profile, filter->pattern, &result->spans, error);
    if (filter->kind == FILTER_INSTANCE)
        return true;
    if (filter->kind == FILTER_OWN)
        return filter_own(profile, filter->pattern, result, error);
    if (filter->kind == FILTER_LABEL)
        return filter_labels(profile, filter->pattern, result, error);
    if (filter->kind == FILTER_THREAD || filter->kind == FILTER_PROCESS)
        return filter_threads(profile, filter, option, result, error);
    return filter_functions(profile, filter, option, result, error);
}

static bool is_chosen(const struct profile *profile, const struct function *function,
                      enum frame_choice frames)
{
    if (frames == FRAMES_NATIVE)
        return function->kind != FUNCTION_INTERPRETED;
    if (!filters_language(frames) || language_of_function(function) == filters_language(frames))
        return true;
    return function->kind == FUNCTION_PSEUDO &&
           strcmp(profile_string(profile, function->name), FRAME_NAME_KERNEL) != 0;
}

const struct filter *filters_find(const struct selection *selection, enum filter_kind kind)
{
    const struct filter *last = NULL;
    VECTOR_EACH(&selection->filters, filter)
        last = filter->kind == kind ? filter : last;
    return last;
}

bool filters_apply(const struct profile *profile, const struct selection *selection,
                   struct filter_result *result, struct error *error)
{
    *result = (struct filter_result){
        .drops_sample = memory_allocate(profile->samples.count, sizeof(bool)),
        .hides_function = memory_allocate(profile->functions.count, sizeof(bool)),
        .spans = { .drops_thread = memory_allocate(profile->threads.count, sizeof(bool)),
                   .drops_labels = memory_allocate(profile->labels.count, sizeof(bool)) },
    };
    for (size_t i = 1; i < profile->functions.count && !profile->has_edges_only; i++)
        result->hides_function[i] =
            !is_chosen(profile, &profile->functions.items[i], selection->frames);
    VECTOR_EACH(&selection->filters, filter) {
        if (!apply(profile, filter, result, error))
            return false;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        result->drops_sample[i] |= result->spans.drops_thread[sample->thread] ||
                                   result->spans.drops_labels[sample->labels];
    }
    const struct filter *instance = filters_find(selection, FILTER_INSTANCE);
    if (instance && !span_filters_by_rank(profile, instance->pattern, &result->spans, error))
        return false;
    for (size_t i = 1; result->is_own && i < profile->functions.count; i++) {
        result->is_own[i] &= !result->hides_function[i];
        result->hides_function[i] = !result->is_own[i];
    }
    for (size_t i = 0; profile->edges.count > 0 && i < profile->samples.count; i++) {
        if (profile->has_edges_only && result->drops_sample[i])
            return error_set(error, "this profile does not say which thread or label each call "
                                    "belongs to, so it cannot be filtered; leave the filter out");
    }
    return true;
}

void filter_result_free(struct filter_result *result)
{
    free(result->drops_sample);
    free(result->hides_function);
    free(result->is_own);
    free(result->spans.drops_thread);
    free(result->spans.drops_labels);
}
