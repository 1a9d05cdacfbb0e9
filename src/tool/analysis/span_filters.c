#include "tool/analysis/span_filters.h"

#include <string.h>

#include "tool/analysis/pattern.h"
#include "tool/analysis/spans.h"
#include "tool/model/spans.h"
#include "tool/util/units.h"

static bool is_span(const struct profile *profile, labels_id set)
{
    return strcmp(profile_string(profile, profile->labels.items[set].key), LABEL_SPAN) == 0;
}

/* Marks the sets that are in a span of that name, or with `regex` in one that matches. */
static bool mark_named(const struct profile *profile, const char *name, const regex_t *regex,
                       bool *is_inside)
{
    bool is_any = false;
    for (labels_id i = 1; i < profile->labels.count; i++) {
        const char *value = profile_string(profile, profile->labels.items[i].value);
        is_inside[i] = is_inside[profile->labels.items[i].rest] ||
                       (is_span(profile, i) &&
                        (regex ? pattern_matches(regex, value) : strcmp(value, name) == 0));
        is_any |= is_inside[i];
    }
    return is_any;
}

static bool mark_matching(const struct profile *profile, const char *pattern, bool *is_inside,
                          struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, profile, pattern, "--span", error))
        return false;
    bool is_any = mark_named(profile, NULL, &regex, is_inside);
    regfree(&regex);
    return is_any ||
           error_set(error, "no span matches \"%s\"; chiri report --spans lists them", pattern);
}

bool span_filters_by_name(const struct profile *profile, const char *pattern,
                          struct span_choice *choice, struct error *error)
{
    bool *is_inside = memory_allocate(profile->labels.count, sizeof *is_inside);
    bool is_found =
        spans_require(profile, error) && (mark_named(profile, pattern, NULL, is_inside) ||
                                          mark_matching(profile, pattern, is_inside, error));
    for (size_t i = 0; i < profile->labels.count; i++)
        choice->drops_labels[i] |= !is_inside[i];
    choice->is_by_name = true;
    free(is_inside);
    return is_found;
}

static bool passes(const struct span_choice *choice, thread_id thread, labels_id labels)
{
    return !choice->drops_thread[thread] && !choice->drops_labels[labels];
}

bool span_filters_by_rank(const struct profile *profile, const char *word,
                          struct span_choice *choice, struct error *error)
{
    char *end;
    choice->rank = strtoll(strcmp(word, "slowest") == 0 ? "1" : word, &end, 10);
    if (*end || choice->rank < 1)
        return error_set_usage(
            error, "--instance takes slowest, or a number N for the Nth slowest; not \"%s\"", word);
    if (!spans_require(profile, error))
        return false;
    struct profile left = *profile;
    memset(&left.span_totals, 0, sizeof left.span_totals);
    VECTOR_EACH(&profile->span_totals, total) {
        if (passes(choice, total->thread, total->labels))
            VECTOR_PUSH(&left.span_totals, *total);
    }
    span_ids slowest = spans_slowest(&left);
    int64_t count = 0;
    VECTOR_EACH(&slowest, id) {
        const struct span *span = &profile->spans.items[*id];
        if (passes(choice, span->thread, span->labels) && ++count == choice->rank)
            choice->instance = *id;
    }
    VECTOR_FREE(&slowest);
    VECTOR_FREE(&left.span_totals);
    return choice->instance ||
           error_set(error,
                     "--instance %s: the profile has kept %s of those spans, the slowest; %s", word,
                     units_count(count).text,
                     count ? "choose one of them" : "leave --instance out to see their sum");
}

/* For each set of labels, whether its spans are those of `span`, or more. */
static bool *sets_inside(const struct profile *profile, const struct span *span)
{
    labels_id path = span->labels;
    while (path && !is_span(profile, path))
        path = profile->labels.items[path].rest;
    bool *is_inside = memory_allocate(profile->labels.count, sizeof *is_inside);
    for (labels_id i = 1; i < profile->labels.count; i++)
        is_inside[i] = i == path || is_inside[profile->labels.items[i].rest];
    return is_inside;
}

/* A thread that was renamed may have two rows. */
static bool is_same_thread(const struct profile *profile, thread_id left, thread_id right)
{
    const struct thread *threads = profile->threads.items;
    return threads[left].tid == threads[right].tid &&
           profile->processes.items[threads[left].process].pid ==
               profile->processes.items[threads[right].process].pid;
}

/* An event's labels were read at one moment: as its sample was taken, or in the course of its wait.
 * It counts whole, as it does for the span's name. */
bool *span_filters_events(const struct profile *profile, span_id instance)
{
    const struct span *span = &profile->spans.items[instance];
    bool *is_inside = sets_inside(profile, span);
    bool *is_chosen = memory_allocate(profile->events.count, sizeof *is_chosen);
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct sample *sample = &profile->samples.items[event->sample];
        int64_t moment_ns = event->time_ns;
        if (profile->stacks.items[sample->stack].category == CATEGORY_WAITING)
            spans_add(&moment_ns, -(event->value / 2));
        is_chosen[i] = is_inside[sample->labels] && moment_ns >= span->time_ns &&
                       moment_ns <= spans_end_ns(span) &&
                       is_same_thread(profile, sample->thread, span->thread);
    }
    free(is_inside);
    return is_chosen;
}

static bool are_all_kept(const struct profile *profile, const bool *is_inside)
{
    int64_t missing = 0;
    VECTOR_EACH(&profile->span_totals, total)
        spans_add(&missing, is_inside[total->labels] ? total->count : 0);
    VECTOR_EACH(&profile->spans, span)
        missing -= is_inside[span->labels];
    return missing <= 0;
}

/* The spans inside it are counted only if none can be missing. */
static void keep_instance(const struct profile *source, span_id instance, struct profile *result)
{
    const struct span *outer = &source->spans.items[instance];
    bool *is_inside = sets_inside(source, outer);
    bool counts_inner = are_all_kept(source, is_inside);
    for (span_id id = 1; id < source->spans.count; id++) {
        const struct span *span = &source->spans.items[id];
        bool is_inner = is_inside[span->labels] && span->thread == outer->thread &&
                        spans_name(source, span->labels) != spans_name(source, outer->labels) &&
                        span->time_ns >= outer->time_ns &&
                        spans_end_ns(span) <= spans_end_ns(outer);
        if (id == instance || is_inner)
            VECTOR_PUSH(&result->spans, *span);
        if (id == instance || (is_inner && counts_inner))
            VECTOR_PUSH(&result->span_totals,
                        (struct span_total){ span->thread, span->labels, 1, span->duration_ns,
                                             span->duration_ns });
    }
    VECTOR_EACH(&source->span_repeats, original) {
        struct span_repeat repeat = *original;
        repeat.span = 0;
        if (original->span == instance)
            VECTOR_PUSH(&result->span_repeats, repeat);
    }
    free(is_inside);
}

void span_filters_keep(const struct profile *source, const struct span_choice *choice,
                       struct profile *result)
{
    if (choice->instance) {
        keep_instance(source, choice->instance, result);
        return;
    }
    span_id *new_ids = memory_allocate(source->spans.count, sizeof *new_ids);
    for (span_id id = 1; id < source->spans.count; id++) {
        const struct span *span = &source->spans.items[id];
        if (passes(choice, span->thread, span->labels))
            new_ids[id] = VECTOR_PUSH(&result->spans, *span);
    }
    VECTOR_EACH(&source->span_totals, total) {
        if (passes(choice, total->thread, total->labels))
            VECTOR_PUSH(&result->span_totals, *total);
    }
    VECTOR_EACH(&source->span_repeats, original) {
        struct span_repeat repeat = *original;
        repeat.span = new_ids[repeat.span];
        if (original->span ? repeat.span != 0 : passes(choice, repeat.thread, repeat.labels))
            VECTOR_PUSH(&result->span_repeats, repeat);
    }
    free(new_ids);
}
