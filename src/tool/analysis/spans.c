#include "tool/analysis/spans.h"

#include <string.h>

#include "tool/model/spans.h"

bool spans_require(const struct profile *profile, struct error *error)
{
    for (size_t i = 1; i < profile->labels.count; i++) {
        if (strcmp(profile_string(profile, profile->labels.items[i].key), LABEL_SPAN) == 0)
            return true;
    }
    return error_set(error,
                     "the profile has no spans; to record them, add gem \"chiri\" to a Rails "
                     "application's Gemfile, or call Chiri.span or chiri_span_begin, and run the "
                     "program under chiri record -m wall");
}

static bool has_key(const struct profile *profile, labels_id set, const char *key)
{
    return strcmp(profile_string(profile, profile->labels.items[set].key), key) == 0;
}

static string_id kind_of(const struct profile *profile, const struct labels *span)
{
    const struct labels *before = &profile->labels.items[span->rest];
    bool is_work =
        has_key(profile, span->rest, LABEL_REQUEST) || has_key(profile, span->rest, LABEL_JOB);
    return is_work && before->value == span->value ? before->key : 0;
}

struct span_place *spans_places(const struct profile *profile)
{
    size_t count = profile->labels.count;
    struct span_place *places = memory_allocate(count, sizeof *places);
    labels_id *innermost = memory_allocate(count, sizeof *innermost);
    for (labels_id i = 1; i < count; i++)
        innermost[i] =
            has_key(profile, i, LABEL_SPAN) ? i : innermost[profile->labels.items[i].rest];
    bool *is_counted = memory_allocate(count, sizeof *is_counted); /* it, or one around it */
    VECTOR_EACH(&profile->span_totals, total)
        is_counted[innermost[total->labels]] = innermost[total->labels] != 0;
    for (labels_id i = 1; i < count; i++) {
        const struct labels *pair = &profile->labels.items[i];
        places[i] = places[pair->rest];
        if (innermost[i] != i)
            continue;
        places[i].name = pair->value;
        places[i].kind = kind_of(profile, pair);
        places[i].is_in_work |= places[i].kind != 0;
        places[i].is_outermost = !is_counted[innermost[pair->rest]];
        is_counted[i] |= !places[i].is_outermost;
    }
    free(is_counted);
    free(innermost);
    return places;
}

struct bucket {
    struct span_place place;
    struct span_total total;
};

static int by_name_and_duration(const void *left_bucket, const void *right_bucket)
{
    const struct bucket *left = left_bucket, *right = right_bucket;
    return COMPARE(left->place.name, right->place.name) * 2 +
           COMPARE(spans_mean_ns(&left->total), spans_mean_ns(&right->total));
}

static int by_total(const void *left_row, const void *right_row)
{
    const struct span_row *left = left_row, *right = right_row;
    return COMPARE(right->total_ns, left->total_ns) * 2 + COMPARE(left->name, right->name);
}

/* By nearest rank: the duration of the span that `one_in` - 1 of every `one_in` do not exceed. */
static int64_t percentile_ns(const struct span_row *row, const struct bucket *bucket,
                             int64_t one_in)
{
    int64_t rank = row->count - row->count / one_in;
    if (rank == row->count)
        return row->max_ns;
    for (; rank > bucket->total.count; bucket++)
        rank -= bucket->total.count;
    return LESSER(spans_mean_ns(&bucket->total), row->max_ns);
}

span_rows spans_rows(const struct profile *profile)
{
    struct span_place *places = spans_places(profile);
    VECTOR(struct bucket) buckets = { 0 };
    VECTOR_EACH(&profile->span_totals, total) {
        if (places[total->labels].name && total->count > 0)
            VECTOR_PUSH(&buckets, (struct bucket){ places[total->labels], *total });
    }
    VECTOR_SORT(&buckets, by_name_and_duration);
    span_rows rows = { 0 };
    for (size_t first = 0, end = 0; first < buckets.count; first = end) {
        struct span_row row = { .name = buckets.items[first].place.name };
        for (; end < buckets.count && buckets.items[end].place.name == row.name; end++) {
            const struct bucket *bucket = &buckets.items[end];
            row.kind = row.kind ? row.kind : bucket->place.kind;
            row.is_outermost |= bucket->place.is_outermost;
            spans_add(&row.count, bucket->total.count);
            spans_add(&row.total_ns, bucket->total.total_ns);
            row.max_ns = GREATER(row.max_ns, bucket->total.max_ns);
        }
        row.p50_ns = percentile_ns(&row, &buckets.items[first], 2);
        row.p95_ns = percentile_ns(&row, &buckets.items[first], 20);
        VECTOR_PUSH(&rows, row);
    }
    VECTOR_SORT(&rows, by_total);
    VECTOR_FREE(&buckets);
    free(places);
    return rows;
}

static int slowest_first(const void *left_id, const void *right_id, void *spans)
{
    span_id left = *(const span_id *)left_id, right = *(const span_id *)right_id;
    const struct span *items = spans;
    return COMPARE(items[right].duration_ns, items[left].duration_ns) * 2 + COMPARE(left, right);
}

span_ids spans_slowest(const struct profile *profile)
{
    struct span_place *places = spans_places(profile);
    span_ids ids = { 0 };
    for (span_id id = 1; id < profile->spans.count; id++) {
        if (places[profile->spans.items[id].labels].is_outermost)
            VECTOR_PUSH(&ids, id);
    }
    if (ids.count)
        qsort_r(ids.items, ids.count, sizeof *ids.items, slowest_first, profile->spans.items);
    free(places);
    return ids;
}
