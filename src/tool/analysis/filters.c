#include "tool/analysis/filters.h"

#include <stdio.h>
#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/pattern.h"

const char *const filter_names[FILTER_KIND_COUNT] = {
    [FILTER_FOCUS] = "focus",   [FILTER_IGNORE] = "ignore",   [FILTER_HIDE] = "hide",
    [FILTER_THREAD] = "thread", [FILTER_PROCESS] = "process", [FILTER_LABEL] = "label",
};

static void judge_stacks(const struct profile *profile, const bool *matches, bool is_wanted,
                         struct verdicts *verdicts)
{
    bool *has_match = memory_allocate(profile->stacks.count, sizeof *has_match);
    for (size_t i = 1; i < profile->stacks.count; i++)
        has_match[i] = has_match[profile->stacks.items[i].parent] ||
                       matches[profile_leaf(profile, i)->function];
    for (size_t i = 0; i < profile->samples.count; i++)
        verdicts->drops_sample[i] |= has_match[profile->samples.items[i].stack] != is_wanted;
    free(has_match);
}

static bool judge_functions(const struct profile *profile, const struct filter *filter,
                            const char *option, struct verdicts *verdicts, struct error *error)
{
    if (profile->has_edges_only)
        return error_set(error,
                         "%s needs whole stacks, and this profile has only callers and callees; "
                         "use chiri report --peek",
                         option);
    bool *matches = pattern_match_functions(profile, filter->pattern, option, error);
    if (!matches)
        return false;
    if (filter->kind == FILTER_HIDE) {
        verdicts->hides_by_pattern = true;
        for (size_t i = 0; i < profile->functions.count; i++)
            verdicts->hides_function[i] |= matches[i];
    } else {
        judge_stacks(profile, matches, filter->kind == FILTER_FOCUS, verdicts);
    }
    free(matches);
    return true;
}

/* A number is an id: 12 must not find worker-120. */
static bool is_task(const regex_t *regex, const char *pattern, uint32_t id, const char *name)
{
    if (*pattern && !pattern[strspn(pattern, "0123456789")])
        return strtoull(pattern, NULL, 10) == id;
    return pattern_matches(regex, name);
}

static bool judge_threads(const struct profile *profile, const struct filter *filter,
                          const char *option, struct verdicts *verdicts, struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, filter->pattern, option, error))
        return false;
    bool *matches = memory_allocate(profile->threads.count, sizeof *matches);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        const struct process *process = &profile->processes.items[thread->process];
        bool by_thread = filter->kind == FILTER_THREAD;
        matches[i] = is_task(&regex, filter->pattern, by_thread ? thread->tid : process->pid,
                             profile_string(profile, by_thread ? thread->name : process->name));
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        verdicts->drops_sample[i] |= !matches[profile->samples.items[i].thread];
    free(matches);
    regfree(&regex);
    return true;
}

static bool judge_label_values(const struct profile *profile, const string_id *values,
                               const char *pattern, struct verdicts *verdicts, struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, pattern, "--label", error))
        return false;
    bool *matches = memory_allocate(profile->labels.count, sizeof *matches);
    for (size_t i = 0; i < profile->labels.count; i++) {
        const char *value = profile_string(profile, values[i]);
        matches[i] = strcmp(value, pattern) == 0 || pattern_matches_whole(&regex, value);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        verdicts->drops_sample[i] |= !matches[profile->samples.items[i].labels];
    free(matches);
    regfree(&regex);
    return true;
}

static bool judge_labels(const struct profile *profile, const char *text, struct verdicts *verdicts,
                         struct error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_set_usage(error, "--label takes NAME=REGEX, as in op=add, not \"%s\"", text);
    char *key = memory_format("%.*s", (int)(equals - text), text);
    string_id *values = labels_require(profile, key, error) ? labels_values(profile, key) : NULL;
    bool is_judged = values && judge_label_values(profile, values, equals + 1, verdicts, error);
    free(values);
    free(key);
    return is_judged;
}

static bool judge(const struct profile *profile, const struct filter *filter,
                  struct verdicts *verdicts, struct error *error)
{
    char option[16];
    snprintf(option, sizeof option, "--%s", filter_names[filter->kind]);
    if (filter->kind == FILTER_LABEL)
        return judge_labels(profile, filter->pattern, verdicts, error);
    if (filter->kind == FILTER_THREAD || filter->kind == FILTER_PROCESS)
        return judge_threads(profile, filter, option, verdicts, error);
    return judge_functions(profile, filter, option, verdicts, error);
}

static bool is_chosen(const struct profile *profile, const struct function *function,
                      enum frame_choice frames)
{
    if (frames == FRAMES_NATIVE)
        return function->kind != FUNCTION_RUBY;
    if (frames != FRAMES_RUBY || function->kind == FUNCTION_RUBY)
        return true;
    return function->kind == FUNCTION_PSEUDO &&
           strcmp(profile_string(profile, function->name), FRAME_NAME_KERNEL) != 0;
}

bool filters_judge(const struct profile *profile, const struct selection *selection,
                   struct verdicts *verdicts, struct error *error)
{
    *verdicts = (struct verdicts){
        .drops_sample = memory_allocate(profile->samples.count, sizeof(bool)),
        .hides_function = memory_allocate(profile->functions.count, sizeof(bool)),
    };
    for (size_t i = 1; i < profile->functions.count && !profile->has_edges_only; i++)
        verdicts->hides_function[i] =
            !is_chosen(profile, &profile->functions.items[i], selection->frames);
    VECTOR_EACH(&selection->filters, filter) {
        if (!judge(profile, filter, verdicts, error))
            return false;
    }
    for (size_t i = 0; profile->edges.count > 0 && i < profile->samples.count; i++) {
        if (profile->has_edges_only && verdicts->drops_sample[i])
            return error_set(error, "this profile does not say which thread or label each call "
                                    "belongs to, so it cannot be filtered; leave the filter out");
    }
    return true;
}

void verdicts_free(struct verdicts *verdicts)
{
    free(verdicts->drops_sample);
    free(verdicts->hides_function);
}
