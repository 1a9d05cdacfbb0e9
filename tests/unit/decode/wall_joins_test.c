/* The holders that waits for a mutex are given. */
#include "tool/decode/modes/wall_joins.h"

#include "support/unit.h"
#include "tool/model/builder.h"

enum { HOLDER_TID = 7, ROUNDS = 200, ROUND_PERIODS = 40, PERIOD_NS = NS_PER_MS };

static struct profile *profile;
static struct wall_joins joins;
static thread_id holder;
static uint32_t waiting;

static void begin(void)
{
    profile = builder_create();
    builder_metric(profile, "wall", "nanoseconds", 0);
    holder = builder_thread(profile, (struct thread){ .tid = HOLDER_TID });
    struct wait_frame wait = { WAIT_LOCK, .holder = HOLDER_TID, .holder_state = HOLDER_IN_MUTEX };
    waiting =
        builder_sample(profile, (struct sample){ .holder = wall_joins_request(&joins, wait) });
}

static stack_id called_by_main(const char *name)
{
    stack_id root = builder_stack(profile, 0, builder_pseudo_frame(profile, "[main]", 0));
    return builder_stack(profile, root, builder_pseudo_frame(profile, name, 0));
}

static void wait_until(int64_t time_ns, int64_t ns)
{
    VECTOR_PUSH(&profile->events, (struct event){ time_ns, ns, waiting });
    builder_add_to_sample(profile, waiting, 0, ns);
}

/* Each round's samples are in `first` 18 times and in `second` 6 times, and then hold no mutex. */
static void hold_briefly(int64_t start_ns, stack_id first, stack_id second)
{
    for (int64_t i = 0; i < ROUNDS * ROUND_PERIODS; i++) {
        int64_t time_ns = start_ns + i * PERIOD_NS;
        if (i % ROUND_PERIODS < 24)
            wall_joins_add_holding(&joins, profile, holder, i % ROUND_PERIODS < 18 ? first : second,
                                   time_ns);
        wait_until(time_ns, PERIOD_NS / 2);
    }
}

static int64_t ms_held_by(stack_id stack)
{
    int64_t ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        ns += profile->samples.items[i].holder == stack ? profile->sample_values.items[i] : 0;
    return ns / NS_PER_MS;
}

TEST(brief_holds_have_the_shares_of_their_samples_and_lend_none_to_a_long_one)
{
    enum { LONG_PERIODS = 100 };
    begin();
    stack_id first = called_by_main("[first]");
    stack_id second = called_by_main("[second]");
    stack_id slow = called_by_main("[slow]");
    for (int64_t i = 1; i < LONG_PERIODS; i++)
        wall_joins_add_holding(&joins, profile, holder, slow, i * PERIOD_NS);
    wait_until(LONG_PERIODS * PERIOD_NS, LONG_PERIODS * PERIOD_NS);
    hold_briefly((LONG_PERIODS + 2) * PERIOD_NS, first, second);
    wall_joins_make(&joins, profile, PERIOD_NS);
    assert_in_range(ms_held_by(first), 2900, 3100);
    assert_in_range(ms_held_by(second), 900, 1100);
    assert_in_range(ms_held_by(slow), LONG_PERIODS - 1, LONG_PERIODS);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(brief_holds_have_the_shares_of_their_samples_and_lend_none_to_a_long_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
