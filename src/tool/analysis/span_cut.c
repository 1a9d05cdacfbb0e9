#include "tool/analysis/span_cut.h"

#include <math.h>

#include "common/base/hash.h"
#include "common/spool/spans.h"
#include "tool/analysis/spans.h"
#include "tool/model/builder.h"
#include "tool/model/spans.h"
#include "tool/util/word_map.h"

struct share {
    double inside;
    double all;
};

struct cut {
    struct profile *profile;
    int64_t from_ns;
    int64_t until_ns;
    string_id *outermost; /* for each set of labels */
    struct share *of_name;
    struct share of_events;
    bool is_estimate;
};

static bool is_inside(const struct cut *cut, int64_t time_ns)
{
    return time_ns > cut->from_ns && time_ns <= cut->until_ns;
}

static void measure_shares(struct cut *cut)
{
    const struct profile *profile = cut->profile;
    struct span_place *places = spans_places(profile);
    cut->outermost = memory_allocate(profile->labels.count, sizeof *cut->outermost);
    cut->of_name = memory_allocate(profile->strings.count, sizeof *cut->of_name);
    for (labels_id i = 1; i < profile->labels.count; i++) {
        string_id outer = cut->outermost[profile->labels.items[i].rest];
        cut->outermost[i] = outer ? outer : places[i].name;
    }
    VECTOR_EACH(&profile->events, event) {
        labels_id labels = profile->samples.items[event->sample].labels;
        struct share *shares[] = { &cut->of_name[cut->outermost[labels]], &cut->of_events };
        for (size_t i = 0; i < COUNT_OF(shares) && event->value > 0; i++) {
            shares[i]->all += (double)event->value;
            shares[i]->inside += is_inside(cut, event->time_ns) ? (double)event->value : 0;
        }
    }
    for (span_id id = 1; profile->events.count == 0 && id < profile->spans.count; id++) {
        cut->of_events.all++;
        cut->of_events.inside += is_inside(cut, spans_end_ns(&profile->spans.items[id]));
    }
    free(places);
}

/* How many of `count` spans without times are inside. What rounding leaves goes to the next row. */
static int64_t count_inside(struct cut *cut, labels_id labels, int64_t count, double *carried)
{
    struct share share = cut->of_name[cut->outermost[labels]];
    share = share.all > 0 ? share : cut->of_events;
    if (count <= 0 || share.inside <= 0)
        return 0;
    cut->is_estimate = true;
    double exact = (double)count * (share.inside / share.all) + *carried;
    int64_t inside = exact >= (double)count ? count : GREATER(llround(exact), 0);
    *carried = exact - (double)inside;
    return inside;
}

static uint64_t key_of(thread_id thread, labels_id labels, uint32_t more)
{
    return hash_combine(hash_word(word_pair(thread, labels)), more);
}

static void cut_totals(struct cut *cut)
{
    struct profile *profile = cut->profile;
    size_t count = profile->span_totals.count;
    struct word_map rows = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct span_total *total = &profile->span_totals.items[i];
        *word_map_at(
            &rows, key_of(total->thread, total->labels, span_bucket_of(spans_mean_ns(total)))) = i;
    }
    for (span_id id = 1; id < profile->spans.count; id++) {
        struct span span = profile->spans.items[id];
        const uint64_t *row = word_map_find(
            &rows, key_of(span.thread, span.labels, span_bucket_of(span.duration_ns)));
        struct span_total *total = row ? &profile->span_totals.items[*row] : NULL;
        if (!total || total->count == 0)
            continue;
        total->count--;
        total->total_ns = GREATER(total->total_ns - span.duration_ns, 0);
        if (is_inside(cut, spans_end_ns(&span)))
            VECTOR_PUSH(&profile->span_totals,
                        (struct span_total){ span.thread, span.labels, 1, span.duration_ns,
                                             span.duration_ns });
    }
    double carried = 0;
    for (size_t i = 0; i < count; i++) {
        struct span_total *total = &profile->span_totals.items[i];
        int64_t mean_ns = spans_mean_ns(total);
        total->count = count_inside(cut, total->labels, total->count, &carried);
        total->total_ns = mean_ns * total->count;
        total->max_ns = mean_ns;
    }
    word_map_free(&rows);
}

static void cut_repeats(struct cut *cut)
{
    struct profile *profile = cut->profile;
    size_t count = profile->span_repeats.count;
    struct word_map rows = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct span_repeat *sum = &profile->span_repeats.items[i];
        if (!sum->span)
            *word_map_at(&rows, key_of(sum->thread, sum->labels, sum->name)) = i;
    }
    for (size_t i = 0; i < count; i++) {
        struct span_repeat one = profile->span_repeats.items[i];
        const uint64_t *row = word_map_find(&rows, key_of(one.thread, one.labels, one.name));
        struct span_repeat *sum = row && one.span ? &profile->span_repeats.items[*row] : NULL;
        if (!sum || sum->outer_count == 0)
            continue;
        sum->outer_count--;
        sum->count = GREATER(sum->count - one.count, 0);
        sum->total_ns = GREATER(sum->total_ns - one.total_ns, 0);
        bool is_wanted = is_inside(cut, spans_end_ns(&profile->spans.items[one.span]));
        one.span = 0;
        if (is_wanted)
            VECTOR_PUSH(&profile->span_repeats, one);
    }
    double carried = 0;
    VECTOR_EACH(&rows.entries, entry) {
        struct span_repeat *sum = &profile->span_repeats.items[entry->value];
        int64_t before = GREATER(sum->outer_count, 1);
        sum->outer_count = count_inside(cut, sum->labels, sum->outer_count, &carried);
        sum->most = sum->count / before;
        sum->count = sum->most * sum->outer_count;
        sum->total_ns = sum->total_ns / before * sum->outer_count;
    }
    word_map_free(&rows);
}

static void drop_what_is_outside(const struct cut *cut, int64_t shift_ns)
{
    struct profile *profile = cut->profile;
    span_id *new_ids = memory_allocate(profile->spans.count, sizeof *new_ids);
    size_t kept = 1;
    for (span_id id = 1; id < profile->spans.count; id++) {
        struct span span = profile->spans.items[id];
        if (!is_inside(cut, spans_end_ns(&span)))
            continue;
        spans_add(&span.time_ns, -shift_ns);
        new_ids[id] = kept;
        profile->spans.items[kept++] = span;
    }
    profile->spans.count = kept;
    kept = 0;
    VECTOR_EACH(&profile->span_repeats, repeat) {
        bool is_wanted = repeat->span ? new_ids[repeat->span] != 0 : repeat->outer_count > 0;
        repeat->span = new_ids[repeat->span];
        if (is_wanted)
            profile->span_repeats.items[kept++] = *repeat;
    }
    profile->span_repeats.count = kept;
    kept = 0;
    VECTOR_EACH(&profile->span_totals, total) {
        if (total->count > 0)
            profile->span_totals.items[kept++] = *total;
    }
    profile->span_totals.count = kept;
    free(new_ids);
}

void span_cut_apply(struct profile *profile, int64_t from_ns, int64_t until_ns, int64_t shift_ns)
{
    if (profile->span_totals.count == 0)
        return;
    struct cut cut = { profile, from_ns, until_ns };
    measure_shares(&cut);
    cut_totals(&cut);
    cut_repeats(&cut);
    drop_what_is_outside(&cut, shift_ns);
    spans_compact(profile);
    if (cut.is_estimate)
        builder_note(profile, NOTE_WARNING,
                     "only the slowest spans have times, so for a part of a profile the counts of "
                     "quicker ones are estimates");
    free(cut.outermost);
    free(cut.of_name);
}
