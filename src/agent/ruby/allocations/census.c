#include "agent/ruby/allocations/census.h"

#include "agent/ruby/allocations/births.h"
#include "agent/ruby/allocations/classes.h"
#include "agent/ruby/allocations/collector.h"
#include "agent/ruby/allocations/odds.h"
#include "agent/ruby/allocations/sites.h"
#include "agent/runtime/labels.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"
#include "common/spool/objects.h"

enum { KNOWN_TALLY_BITS = 13 };

struct known_tally {
    uintptr_t class;
    spool_ref stack;
    spool_ref labels;
    uint32_t thread;
    spool_ref tally;
    uint64_t generation;
};

static struct known_tally *known_tallies;
static uint64_t generation = 1;
static bool is_settled;

/* A birth is a tally, which starts a cache line, with the object's halvings in its low bits. */
_Static_assert(ODDS_MOST_HALVINGS < 64 / SPOOL_UNIT_BYTES, "the halvings do not fit");
#define HALVINGS_MASK ((uint32_t)ODDS_MOST_HALVINGS)

void census_forget_addresses(void)
{
    generation++;
    sites_forget();
}

static void follow_compaction(void *unused)
{
    (void)unused;
    census_forget_addresses();
    births_follow(collector_new_address);
}

bool census_prepare(void)
{
    if (!known_tallies)
        known_tallies = system_map_zeroes(sizeof *known_tallies << KNOWN_TALLY_BITS);
    return known_tallies && classes_prepare() && collector_prepare(follow_compaction) &&
           sites_prepare();
}

void census_clear(void)
{
    is_settled = false;
    births_clear();
    census_forget_addresses();
}

/* Fills `known->tally`, and its generation unless the answer may change. */
__attribute__((noinline)) static void find_tally(struct thread *thread, struct known_tally *known)
{
    struct spool_header *spool = thread->writer.spool;
    struct class_description class = classes_describe(known->class);
    struct tally_key key = {
        .meter = METER_OBJECTS,
        .thread = known->thread,
        .stack = known->stack,
        .labels =
            labels_with(thread, known->labels,
                        names_intern(OBJECTS_LABEL_CLASS, strlen(OBJECTS_LABEL_CLASS)), class.name),
    };
    /* A line's own count is then the same however often it has run before. */
    if (class.is_bookkeeping)
        key.stack = sites_named(thread, key.stack, "[VM caches]");
    known->tally = known->stack && key.stack ? tree_tally_ref(spool, key, OBJECTS_VALUE_COUNT) : 0;
    known->generation = class.may_be_renamed ? 0 : generation;
}

static inline spool_ref tally_for(struct thread *thread, const struct ruby_event *event)
{
    spool_ref stack = sites_find(thread, event);
    spool_ref labels = labels_of(thread, thread);
    uintptr_t class = classes_key(event->object);
    uint32_t number = thread->writer.thread;
    uint64_t hash = (class + ((uint64_t)stack << 24) + ((uint64_t)(labels + number) << 44));
    struct known_tally *known = &known_tallies[hash * HASH_GOLDEN_RATIO >> (64 - KNOWN_TALLY_BITS)];
    if (UNLIKELY(known->class != class || known->stack != stack || known->labels != labels ||
                 known->thread != number || known->generation != generation)) {
        *known = (struct known_tally){ class, stack, labels, number };
        find_tally(thread, known);
    }
    return known->tally;
}

static inline struct spool_tally *tally_of(struct thread *thread, uint32_t birth)
{
    return spool_at(thread->writer.spool, birth & ~HALVINGS_MASK);
}

static inline void add_live(struct thread *thread, uint32_t birth, int64_t sign, size_t bytes)
{
    int64_t count = sign * odds_weigh(birth & HALVINGS_MASK);
    tally_add_unshared(&tally_of(thread, birth)->values[OBJECTS_LIVE], count);
    tally_add_unshared(&tally_of(thread, birth)->values[OBJECTS_LIVE_BYTES],
                       count * (int64_t)bytes);
}

void census_add(struct thread *thread, const struct ruby_event *event)
{
    spool_ref tally = tally_for(thread, event);
    if (UNLIKELY(!tally)) {
        spool_count(thread->writer.spool, COUNTER_LOST_SAMPLES, 1);
        return;
    }
    uint32_t halvings = odds_count_sample();
    tally_add_unshared(&tally_of(thread, tally)->values[OBJECTS_MADE], odds_weigh(halvings));
    if (LIKELY(births_add(event->object, tally | halvings)))
        add_live(thread, tally | halvings, 1, collector_slot_bytes(event->object));
    else
        tally_add_unshared(&tally_of(thread, tally)->values[OBJECTS_UNFOLLOWED],
                           odds_weigh(halvings));
}

void census_subtract(struct thread *thread, uint32_t birth, ruby_value object)
{
    add_live(thread, birth, -1, collector_slot_bytes(object));
}

struct settlement {
    struct thread *thread;
    size_t (*bytes_of)(ruby_value object);
    bool has_begun;
};

static void clear_live_values(struct spool_header *spool)
{
    for (spool_ref ref = spool->last_tally; ref;) {
        struct spool_tally *tally = spool_at(spool, ref);
        if (frame_payload(tally->node.frame) >> TALLY_METER_SHIFT == METER_OBJECTS)
            tally->values[OBJECTS_LIVE] = tally->values[OBJECTS_LIVE_BYTES] = 0;
        ref = tally->previous;
    }
}

static void settle_object(ruby_value object, void *context)
{
    struct settlement *settlement = context;
    /* Only now is it certain that no other Ractor is in a hook. */
    if (UNLIKELY(!settlement->has_begun))
        clear_live_values(settlement->thread->writer.spool);
    settlement->has_begun = true;
    uint32_t birth = births_find(object);
    if (birth)
        add_live(settlement->thread, birth, 1, settlement->bytes_of(object));
}

void census_settle(struct thread *thread)
{
    collector_visit(settle_object, &(struct settlement){ thread, collector_all_bytes });
    if (!is_settled)
        is_settled = writer_add(&thread->writer, RECORD_OBJECTS_SETTLED, "", 0, NULL, 0);
}

void census_unsettle(struct thread *thread)
{
    if (!is_settled)
        return;
    is_settled = false;
    writer_add(&thread->writer, RECORD_OBJECTS_UNSETTLED, "", 0, NULL, 0);
    collector_visit(settle_object, &(struct settlement){ thread, collector_slot_bytes });
}

static void carry_live(const struct spool_tally *from, struct spool_tally *to)
{
    to->values[OBJECTS_LIVE] = from->values[OBJECTS_LIVE];
    to->values[OBJECTS_LIVE_BYTES] = from->values[OBJECTS_LIVE_BYTES];
}

static uint32_t move_birth(uint32_t birth, void *context)
{
    struct spool_move *move = context;
    return spool_move_tally(move, spool_at(move->from, birth & ~HALVINGS_MASK), carry_live) |
           (birth & HALVINGS_MASK);
}

void census_move(struct spool_move *move)
{
    births_renumber(move_birth, move);
    census_forget_addresses();
}
