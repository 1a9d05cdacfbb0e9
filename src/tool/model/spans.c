#include "tool/model/spans.h"

#include "common/spool/spans.h"
#include "tool/util/word_map.h"

static void copy_owner(struct copier *copier, thread_id *thread, labels_id *labels)
{
    struct sample owner =
        copier_sample(copier, (struct sample){ .thread = *thread, .labels = *labels });
    *thread = owner.thread;
    *labels = owner.labels;
}

void spans_copy(struct copier *copier, int64_t shift_ns)
{
    const struct profile *from = copier->from;
    struct profile *to = copier->to;
    span_id spans_before = (span_id)to->spans.count - 1;
    for (size_t i = 1; i < from->spans.count; i++) {
        struct span span = from->spans.items[i];
        copy_owner(copier, &span.thread, &span.labels);
        spans_add(&span.time_ns, shift_ns);
        VECTOR_PUSH(&to->spans, span);
    }
    VECTOR_EACH(&from->span_totals, original) {
        struct span_total total = *original;
        copy_owner(copier, &total.thread, &total.labels);
        VECTOR_PUSH(&to->span_totals, total);
    }
    VECTOR_EACH(&from->span_repeats, original) {
        struct span_repeat repeat = *original;
        copy_owner(copier, &repeat.thread, &repeat.labels);
        repeat.name = copier_string(copier, repeat.name);
        repeat.span += repeat.span ? spans_before : 0;
        VECTOR_PUSH(&to->span_repeats, repeat);
    }
    VECTOR_EACH(&from->span_sites, site) {
        struct sample place =
            copier_sample(copier, (struct sample){ .stack = site->stack, .labels = site->labels });
        VECTOR_PUSH(&to->span_sites, (struct span_site){ place.stack, place.labels, site->count });
    }
}

#define RETURN_IF_UNEQUAL(left, right)   \
    do {                                 \
        if ((left) != (right))           \
            return COMPARE(left, right); \
    } while (0)

static int by_owner_and_bucket(const void *left_total, const void *right_total)
{
    const struct span_total *left = left_total, *right = right_total;
    RETURN_IF_UNEQUAL(left->labels, right->labels);
    RETURN_IF_UNEQUAL(left->thread, right->thread);
    return COMPARE(span_bucket_of(spans_mean_ns(left)), span_bucket_of(spans_mean_ns(right)));
}

static int by_owner_and_name(const void *left_repeat, const void *right_repeat)
{
    const struct span_repeat *left = left_repeat, *right = right_repeat;
    RETURN_IF_UNEQUAL(left->span, right->span);
    RETURN_IF_UNEQUAL(left->labels, right->labels);
    RETURN_IF_UNEQUAL(left->thread, right->thread);
    return COMPARE(left->name, right->name);
}

static int by_place(const void *left_site, const void *right_site)
{
    const struct span_site *left = left_site, *right = right_site;
    RETURN_IF_UNEQUAL(left->labels, right->labels);
    return COMPARE(left->stack, right->stack);
}

static void add_total(struct span_total *sum, const struct span_total *total)
{
    spans_add(&sum->count, total->count);
    spans_add(&sum->total_ns, total->total_ns);
    sum->max_ns = GREATER(sum->max_ns, total->max_ns);
}

static void add_repeat(struct span_repeat *sum, const struct span_repeat *repeat)
{
    spans_add(&sum->outer_count, repeat->outer_count);
    spans_add(&sum->count, repeat->count);
    spans_add(&sum->total_ns, repeat->total_ns);
    sum->most = GREATER(sum->most, repeat->most);
}

static void add_site(struct span_site *sum, const struct span_site *site)
{
    spans_add(&sum->count, site->count);
}

#define JOIN_EQUAL_ROWS(table, compare, add)                          \
    do {                                                              \
        VECTOR_SORT(table, compare);                                  \
        size_t kept = 0;                                              \
        VECTOR_EACH(table, row) {                                     \
            if (kept && compare(&(table)->items[kept - 1], row) == 0) \
                add(&(table)->items[kept - 1], row);                  \
            else                                                      \
                (table)->items[kept++] = *row;                        \
        }                                                             \
        (table)->count = kept;                                        \
    } while (0)

struct numbered_span {
    struct span span;
    span_id id;
};

static int slowest_first(const void *left_span, const void *right_span)
{
    const struct numbered_span *left = left_span, *right = right_span;
    RETURN_IF_UNEQUAL(right->span.duration_ns, left->span.duration_ns);
    return COMPARE(left->id, right->id);
}

static int outer_first(const void *left_span, const void *right_span)
{
    const struct numbered_span *left = left_span, *right = right_span;
    RETURN_IF_UNEQUAL(left->span.time_ns, right->span.time_ns);
    return slowest_first(left, right);
}

static void keep_slowest(struct profile *profile)
{
    VECTOR(struct numbered_span) spans = { 0 };
    for (span_id id = 1; id < profile->spans.count; id++)
        VECTOR_PUSH(&spans, (struct numbered_span){ profile->spans.items[id], id });
    VECTOR_SORT(&spans, slowest_first);
    struct word_map count_of_name = { 0 };
    size_t kept = 0;
    VECTOR_EACH(&spans, each) {
        uint64_t rank = ++*word_map_at(&count_of_name, spans_name(profile, each->span.labels));
        if (kept < SPAN_MOST_KEPT || rank <= SPAN_MOST_KEPT_BY_NAME)
            spans.items[kept++] = *each;
    }
    spans.count = kept;
    VECTOR_SORT(&spans, outer_first);

    span_id *new_ids = memory_allocate(profile->spans.count, sizeof *new_ids);
    profile->spans.count = 1;
    VECTOR_EACH(&spans, each)
        new_ids[each->id] = VECTOR_PUSH(&profile->spans, each->span);
    kept = 0;
    VECTOR_EACH(&profile->span_repeats, repeat) {
        bool is_sum = !repeat->span;
        repeat->span = new_ids[repeat->span];
        if (is_sum || repeat->span)
            profile->span_repeats.items[kept++] = *repeat;
    }
    profile->span_repeats.count = kept;
    free(new_ids);
    word_map_free(&count_of_name);
    VECTOR_FREE(&spans);
}

void spans_compact(struct profile *profile)
{
    keep_slowest(profile);
    JOIN_EQUAL_ROWS(&profile->span_totals, by_owner_and_bucket, add_total);
    JOIN_EQUAL_ROWS(&profile->span_repeats, by_owner_and_name, add_repeat);
    JOIN_EQUAL_ROWS(&profile->span_sites, by_place, add_site);
}
