#include "agent/api/spans/account.h"

#include "agent/runtime/labels.h"
#include "agent/runtime/stack.h"
#include "common/base/clock.h"
#include "common/base/hash.h"

enum {
    /* Beyond these, tallies have no thread and no other labels, and a quarter of the buckets. */
    MOST_DETAILED_TALLIES = 1 << 17,
    COARSE_BUCKET_MASK = ~3,
    /* Spans that keep getting slower are each among the slowest so far. */
    MOST_RECORDS = 16 * SPAN_MOST_KEPT,
    MOST_UNSAMPLED_RENAMINGS = 1 << 16,
    NAMES_FOR_EACH_OCTAVE = 64,
    /* The stack of a repeated span is taken less often as its runs add up. */
    SITE_GAP_SHARE = 16,
    LONGEST_SITE_GAP = 2048,
};

static struct {
    _Atomic uint32_t detailed_tallies;
    _Atomic uint32_t renamings;
    _Atomic uint32_t warnings;
    _Atomic uint32_t named[(SPAN_BUCKETS >> SPAN_BUCKET_BITS) + 1];
    _Atomic spool_ref bucket_nodes[SPAN_BUCKETS];
} spool_account;

static uint32_t spool_serial;

/* Of the spans that were written since the recording's spool_generation last changed. So each
 * window of a recording gets its own slowest. */
static struct {
    _Atomic uint32_t generation; /* plus one */
    _Atomic uint32_t records;
    _Atomic uint32_t lowest_bucket;
    _Atomic uint32_t count; /* from that bucket up */
    _Atomic uint32_t counts[SPAN_BUCKETS];
} kept;

void account_reset(void)
{
    memset(&spool_account, 0, sizeof spool_account);
    spool_serial++;
    kept.generation = 0;
}

struct name *account_label_key(void)
{
    static _Atomic(struct name *) key;
    if (UNLIKELY(!key))
        key = names_intern(SPAN_LABEL_KEY, strlen(SPAN_LABEL_KEY));
    return key;
}

void account_warn(struct thread *thread, enum span_warning warning)
{
    static const char *const texts[] = {
        [WARNING_NO_MEMORY] = "chiri got no memory for spans, so some are missing; raise ulimit -v",
        [WARNING_NAMES] =
            "spans had too many different names, so some are counted as " SPAN_OTHER_NAMES
            " and not under their own; leave ids out of the names",
        [WARNING_OPEN_SPANS] = "too many spans were open at once, so some of the oldest are "
                               "missing; end every span that you begin",
        [WARNING_DETAIL] = "spans came with too many threads and labels, so the later ones are "
                           "counted without them: --thread and --label miss those; record for "
                           "less time, or with --every",
    };
    if (!(spool_account.warnings & 1U << warning) &&
        !(atomic_fetch_or(&spool_account.warnings, 1U << warning) & 1U << warning))
        writer_add(&thread->writer, RECORD_PASSING_NOTE, &(struct note_record){ true },
                   sizeof(struct note_record), texts[warning], strlen(texts[warning]));
}

static uint32_t follow_generation(void)
{
    uint32_t generation = session->recording->spool_generation + 1;
    if (UNLIKELY(kept.generation != generation) &&
        atomic_exchange(&kept.generation, generation) != generation) {
        kept.records = kept.lowest_bucket = kept.count = 0;
        for (size_t i = 0; i < SPAN_BUCKETS; i++)
            kept.counts[i] = 0;
    }
    return generation;
}

static bool is_among_slowest_of_all(uint32_t bucket)
{
    uint32_t lowest = kept.lowest_bucket;
    if (bucket < lowest || kept.records >= MOST_RECORDS)
        return false;
    kept.counts[bucket]++;
    if (++kept.count >= SPAN_MOST_KEPT && kept.counts[lowest] + SPAN_MOST_KEPT <= kept.count &&
        atomic_compare_exchange_strong(&kept.lowest_bucket, &lowest, lowest + 1))
        kept.count -= kept.counts[lowest];
    /* Those of a full bucket are as slow as each other. */
    return kept.counts[bucket] <= SPAN_MOST_KEPT;
}

static bool is_among_slowest_of_path(struct span_path *path, int64_t duration_ns)
{
    uint32_t generation = follow_generation();
    if (path->generation != generation) {
        path->generation = generation;
        memset(path->slowest_ns, 0, sizeof path->slowest_ns);
    }
    int64_t *quickest = path->slowest_ns;
    for (size_t i = 1; i < SPAN_MOST_KEPT_BY_NAME; i++)
        quickest = path->slowest_ns[i] < *quickest ? &path->slowest_ns[i] : quickest;
    if (duration_ns <= *quickest)
        return false;
    *quickest = duration_ns;
    return true;
}

bool account_deserves_name(struct span_path *lumped, int64_t duration_ns)
{
    _Atomic uint32_t *named = &spool_account.named[span_bucket_of(duration_ns) >> SPAN_BUCKET_BITS];
    return is_among_slowest_of_path(lumped, duration_ns) ||
           (*named < NAMES_FOR_EACH_OCTAVE && ++*named);
}

/* Without the program's labels. */
static spool_ref path_alone(struct thread *thread, struct span_path *path)
{
    spool_ref labels = labels_with(thread, 0, account_label_key(), path->text);
    struct name *profile = labels_own(thread, OWN_LABEL_PROFILE);
    return profile ? labels_with(thread, labels, labels_keys[labels_own_slots[OWN_LABEL_PROFILE]],
                                 profile)
                   : labels;
}

static bool has_only_span_label(const struct thread *thread, const struct span_path *path)
{
    int span_slot = labels_own_slots[OWN_LABEL_SPAN];
    for (int slot = 0; slot < THREAD_LABEL_SLOTS; slot++) {
        if (thread->labels[slot] != (slot == span_slot ? path->text : NULL))
            return false;
    }
    return true;
}

/* A search among the spool's roots misses the cache at each step, so its result is kept. */
static spool_ref labels_of_span(struct thread *thread, struct span_path *path)
{
    if (!has_only_span_label(thread, path))
        return labels_of(thread, thread);
    uint64_t known = atomic_load_explicit(&path->label_set, memory_order_acquire);
    if (LIKELY(known >> 32 == spool_serial && (spool_ref)known))
        return (spool_ref)known;
    spool_ref labels = labels_with(thread, 0, account_label_key(), path->text);
    path->label_set = (uint64_t)spool_serial << 32 | labels;
    return labels;
}

/* Gives the tally, to which more may be added, or NULL. */
static struct spool_tally *add_to_tally(struct thread *thread, struct tally_key key,
                                        uint32_t value_count, const int64_t values[SPAN_VALUES])
{
    struct spool_tally *tally =
        key.stack ? tree_tally(thread->writer.spool, key, value_count) : NULL;
    if (!tally) {
        spool_count(thread->writer.spool, COUNTER_LOST_RECORDS, 1);
        return NULL;
    }
    int64_t max = tally->values[SPAN_MAX];
    while (values[SPAN_MAX] > max &&
           !atomic_compare_exchange_weak(&tally->values[SPAN_MAX], &max, values[SPAN_MAX]))
        continue;
    tally->values[SPAN_TOTAL_NS] += values[SPAN_TOTAL_NS];
    if (atomic_fetch_add(&tally->values[SPAN_COUNT], values[SPAN_COUNT]) == 0)
        spool_account.detailed_tallies++;
    return tally;
}

static spool_ref root_node(struct thread *thread, enum frame_kind kind, uint64_t payload)
{
    return tree_child(thread->writer.spool, 0, frame_make(kind, payload));
}

static spool_ref bucket_node(struct thread *thread, uint32_t bucket)
{
    _Atomic spool_ref *node = &spool_account.bucket_nodes[bucket];
    if (UNLIKELY(!*node))
        *node = root_node(thread, FRAME_PSEUDO, bucket);
    return *node;
}

/* Returns how many there are. */
static size_t tally_repeats(struct thread *thread, const struct open_span *span,
                            struct tally_key key)
{
    size_t count = 0;
    key.meter = METER_SPAN_REPEATS;
    for (const struct inner_count *inner = span->inner;
         inner < span->inner + span->inner_name_count; inner++) {
        if (inner->count < SPAN_LEAST_REPEATS)
            continue;
        count++;
        key.stack = root_node(thread, FRAME_NAMED, names_use(thread, inner->path->text));
        struct spool_tally *tally =
            add_to_tally(thread, key, SPAN_REPEAT_VALUES,
                         (int64_t[]){ inner->count, inner->total_ns, inner->count });
        if (tally)
            tally->values[SPAN_OUTER_COUNT]++;
    }
    return count;
}

static void write_span(struct thread *thread, const struct open_span *span,
                       struct span_record fixed, size_t repeat_count)
{
    kept.records++;
    struct span_record *record =
        writer_begin(&thread->writer, RECORD_SPAN,
                     sizeof *record + repeat_count * sizeof(struct span_repeat_record));
    if (!record)
        return;
    *record = fixed;
    struct span_repeat_record *repeats = (struct span_repeat_record *)(record + 1);
    for (size_t i = 0, written = 0; i < span->inner_name_count && written < repeat_count; i++) {
        const struct inner_count *inner = &span->inner[i];
        if (inner->count >= SPAN_LEAST_REPEATS)
            repeats[written++] = (struct span_repeat_record){ inner->path->text->number,
                                                              inner->count, inner->total_ns };
    }
    writer_commit(&thread->writer);
}

/* When all places are taken, the rarest name makes way, and of several the one that has waited
 * longest. NULL if all are repeated. */
static struct inner_count *find_inner(struct open_span *outer, struct span_path *path)
{
    uint32_t count = outer->inner_name_count;
    for (uint32_t i = 0; i < count; i++) {
        if (outer->inner[i].name_hash == path->name_hash)
            return &outer->inner[i];
    }
    uint32_t place = count;
    if (count == SPAN_MOST_INNER_NAMES) {
        place = outer->next_evicted % count;
        for (uint32_t first = place, i = 1; i < count; i++) {
            if (outer->inner[(first + i) % count].count < outer->inner[place].count)
                place = (first + i) % count;
        }
        if (outer->inner[place].count >= SPAN_LEAST_REPEATS)
            return NULL;
        outer->next_evicted = place + 1;
    }
    outer->inner[place] = (struct inner_count){ .name_hash = path->name_hash, .path = path };
    atomic_thread_fence(memory_order_release);
    outer->inner_name_count = GREATER(count, place + 1);
    return &outer->inner[place];
}

/* Returns whether the span has run many times in one of them. */
static bool count_in_outer_spans(const struct open_span *span, int64_t duration_ns)
{
    bool is_repeated = false;
    struct open_span *outer = pool_find(span->outer);
    for (int i = 0; outer && i < SPAN_MOST_DEPTH; i++, outer = pool_find(outer->outer)) {
        /* Recursion is no repetition. */
        if (outer->path->name_hash == span->path->name_hash)
            break;
        struct inner_count *inner = find_inner(outer, span->path);
        if (inner && inner->count < UINT32_MAX) {
            inner->total_ns += duration_ns;
            is_repeated |= ++inner->count >= SPAN_LEAST_REPEATS;
        }
    }
    return is_repeated;
}

/* The gaps are random, so that they keep step with no loop. */
static void sample_site(struct thread *thread, struct span_path *path)
{
    uint64_t repeats = ++path->repeats;
    if (repeats < path->next_site_repeats)
        return;
    int64_t weight = (int64_t)(repeats - path->last_site_repeats);
    uint64_t usual_gap = LESSER(repeats / SITE_GAP_SHARE, LONGEST_SITE_GAP);
    path->last_site_repeats = repeats;
    path->next_site_repeats = repeats + 1 + hash_word(repeats) % (2 * usual_gap + 1);
    struct unwind_frame start;
    unwind_frame_here(&start);
    struct tally_key key = { .meter = METER_SPAN_SITES,
                             .stack = stack_capture_in_hook(thread, &start),
                             .labels = path_alone(thread, path) };
    add_to_tally(thread, key, SPAN_VALUES, (int64_t[SPAN_VALUES]){ GREATER(weight, 1) });
}

void account_for_span(struct thread *thread, struct open_span *span, int64_t duration_ns)
{
    struct span_path *path = span->path;
    uint32_t bucket = span_bucket_of(duration_ns);
    bool is_kept = is_among_slowest_of_path(path, duration_ns) && kept.records < 2 * MOST_RECORDS;
    is_kept |= is_among_slowest_of_all(bucket);

    struct tally_key key = { .meter = METER_SPANS };
    if (LIKELY(spool_account.detailed_tallies < MOST_DETAILED_TALLIES)) {
        key.thread = span->thread_number;
        key.labels = labels_of_span(thread, path);
    } else {
        account_warn(thread, WARNING_DETAIL);
        key.labels = path_alone(thread, path);
        bucket &= COARSE_BUCKET_MASK;
    }
    key.stack = bucket_node(thread, bucket);
    add_to_tally(thread, key, SPAN_VALUES, (int64_t[]){ 1, duration_ns, duration_ns });
    size_t repeat_count = tally_repeats(thread, span, key);
    if (is_kept)
        write_span(thread, span,
                   (struct span_record){ span->began_ns, duration_ns, span->thread_number,
                                         labels_of_span(thread, path) },
                   repeat_count);
    if (!path->is_lumped && count_in_outer_spans(span, duration_ns))
        sample_site(thread, path);
}

/* Only samples that have times can be renamed. Once there have been many renamings, those of spans
 * that are unlikely to have a sample yet are left out. */
void account_for_renaming(struct thread *thread, const struct open_span *span,
                          struct span_path *path)
{
    struct span_renamed_record record = { span->began_ns, clock_now_ns() };
    bool is_short = record.until_ns - record.from_ns < session->settings.period_ns / 2;
    if (thread->writer.timeline_level > 0 || span->thread != thread ||
        (++spool_account.renamings > MOST_UNSAMPLED_RENAMINGS && is_short &&
         account_written_bytes(thread) == span->written_bytes))
        return;
    record.old_path = names_use(thread, span->path->text);
    record.new_path = names_use(thread, path->text);
    writer_add(&thread->writer, RECORD_SPAN_RENAMED, &record, sizeof record, NULL, 0);
}
