/* Where a ledger puts the time that a scripted thread spends ready to run. */
#include "common/wall/ledger.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "common/spool/records.h"
#include "support/unit.h"
#include "tool/decode/folder.h"

enum { EARLIER_TURNS = 7 };

struct switch_log {
    struct perf_event_mmap_page head;
    struct logged_switch {
        struct perf_event_header header;
        int64_t time_ns;
    } records[16];
    int64_t now_ns;
};

static struct {
    struct thread_clocks clocks;
    struct readiness readiness;
    enum sighting sighting;
    struct spool_writer writer;
    spool_ref wait_stack;
    struct switch_log log;
    int64_t ready_in_wait_ns;
    int64_t ready_elsewhere_ns;
} script;

static bool is_measuring(struct ledger *ledger)
{
    return ledger != NULL;
}

static bool read_clocks(struct ledger *ledger, struct thread_clocks *clocks)
{
    (void)ledger;
    *clocks = script.clocks;
    return true;
}

static struct readiness read_readiness(struct ledger *ledger)
{
    (void)ledger;
    return script.readiness;
}

static void open_switches(struct ledger *ledger)
{
    (void)ledger;
}

static enum sighting inspect(struct ledger *ledger, struct blocked_call *call)
{
    (void)ledger;
    *call = (struct blocked_call){ .kind = WAIT_OTHER };
    return script.sighting;
}

static spool_ref capture(struct ledger *ledger, struct blocked_call *call)
{
    (void)ledger, (void)call;
    return script.wait_stack;
}

static struct wait_frame explain(struct ledger *ledger, const struct blocked_call *call)
{
    (void)ledger;
    return (struct wait_frame){ call->kind };
}

static spool_ref read_labels(struct ledger *ledger)
{
    (void)ledger;
    return 0;
}

static struct spool_writer *writer(struct ledger *ledger)
{
    (void)ledger;
    return &script.writer;
}

static void add_readiness(void *spool, const struct record_head *head)
{
    const struct sample_record *sample = (const void *)(head + 1);
    const struct spool_node *leaf =
        head->type == RECORD_SAMPLE ? spool_at(spool, sample->stack) : NULL;
    if (leaf && leaf->frame == wait_frame_word((struct wait_frame){ WAIT_CPU }))
        *(leaf->parent == script.wait_stack ? &script.ready_in_wait_ns
                                            : &script.ready_elsewhere_ns) += sample->value;
}

struct turn {
    int64_t away_ms; /* before it */
    int64_t run_us;
    bool is_preempted;
};

/* What has happened to the thread since the look before, 100 ms earlier. */
struct step {
    int64_t run_ns;
    int64_t ready_ms;
    uint64_t turns;
    enum sighting sighting;
    const struct turn *logged; /* its turns, if the kernel logs them */
};

static void log_switch(int64_t after_ns, uint16_t kind)
{
    struct switch_log *log = &script.log;
    log->now_ns += after_ns;
    log->records[log->head.data_head / sizeof *log->records] =
        (struct logged_switch){ { PERF_RECORD_SWITCH, kind, sizeof *log->records }, log->now_ns };
    log->head.data_head += sizeof *log->records;
}

static void log_turns(struct ledger *ledger, const struct step *step)
{
    if (!ledger->switches.ring) {
        script.log.head.data_offset = offsetof(struct switch_log, records);
        script.log.head.data_size = sizeof script.log.records;
        script.log.now_ns = ledger->looked_ns - NS_PER_SECOND;
        ledger->switches.ring = &script.log.head;
    }
    for (const struct turn *turn = step->logged; turn < step->logged + step->turns; turn++) {
        log_switch(turn->away_ms * NS_PER_MS, 0);
        log_switch(turn->run_us * NS_PER_US,
                   PERF_RECORD_MISC_SWITCH_OUT |
                       (turn->is_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0));
    }
}

/* The first look finds the thread blocked, and there is one more for each step. */
static void follow(int64_t period_ns, const struct step *steps, size_t count)
{
    static const struct ledger_probe probe = { .is_measuring = is_measuring,
                                               .read_clocks = read_clocks,
                                               .read_readiness = read_readiness,
                                               .open_switches = open_switches,
                                               .inspect = inspect,
                                               .capture = capture,
                                               .explain = explain,
                                               .read_labels = read_labels,
                                               .writer = writer };
    char folder[PATH_MAX];
    int failure;
    struct recording_settings settings = recording_default_settings();
    struct recording *recording =
        recording_create(&settings, "/ledger_test.chiri", folder, &failure);
    assert_non_null(recording);
    struct spool_header *spool =
        spool_create(recording, folder, &(struct spool_origin){ .pid = 1, .program = "test" });
    assert_non_null(spool);
    memset(&script, 0, sizeof script);
    writer_open(&script.writer, spool, &settings);
    script.wait_stack = tree_child(spool, 0, frame_make(FRAME_NAMED, 1));

    struct ledger ledger = { .probe = &probe, .period_ns = period_ns, .is_outdated = true };
    script.sighting = SEEN_BLOCKED;
    script.readiness.turns = EARLIER_TURNS;
    ledger_open(&ledger, false);
    assert_true(ledger_look(&ledger));
    for (const struct step *step = steps; step < steps + count; step++) {
        ledger.looked_ns -= 100 * NS_PER_MS;
        script.clocks.cpu_ns += step->run_ns;
        script.readiness.ns += step->ready_ms * NS_PER_MS;
        script.readiness.turns += step->turns;
        script.sighting = step->sighting;
        if (step->logged)
            log_turns(&ledger, step);
        assert_true(ledger_look(&ledger));
    }

    records_each(spool, add_readiness, spool);
    spool_close(spool);
    recording_leave(recording);
    folder_remove(folder);
}

static void wake_between_looks(uint64_t turns, int64_t period_ns)
{
    follow(period_ns, &(struct step){ 20 * NS_PER_MS, 60, turns, SEEN_RUNNING }, 1);
}

/* It runs on, is seen without a processor, and then needs `last_run_ns` more to reach a wait. */
static void lose_processor_before_waiting(int64_t last_run_ns, enum sighting last_sighting)
{
    const struct step steps[] = { { 100 * NS_PER_MS, 0, 1, SEEN_RUNNING },
                                  { 90 * NS_PER_MS, 0, 0, SEEN_RUNNING },
                                  { last_run_ns, 60, 1, last_sighting } };
    follow(10 * NS_PER_MS, steps, COUNT_OF(steps));
}

TEST(a_wait_for_a_processor_on_the_way_into_a_wait_goes_to_that_wait)
{
    lose_processor_before_waiting(20 * NS_PER_US, SEEN_BLOCKED);
    assert_int_equal(script.ready_in_wait_ns, 60 * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, 0);
}

TEST(one_that_is_followed_by_work_or_by_no_wait_goes_to_the_code)
{
    lose_processor_before_waiting(2 * NS_PER_MS, SEEN_BLOCKED);
    assert_int_equal(script.ready_elsewhere_ns, 60 * NS_PER_MS);
    lose_processor_before_waiting(20 * NS_PER_US, SEEN_RUNNING);
    assert_int_equal(script.ready_elsewhere_ns, 60 * NS_PER_MS);
}

TEST(the_wait_for_a_processor_after_a_wake_up_stays_with_the_wait)
{
    wake_between_looks(1, NS_PER_MS);
    assert_int_equal(script.ready_in_wait_ns, 60 * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, 0);
}

TEST(the_waits_for_later_turns_go_to_the_code_that_ran)
{
    wake_between_looks(3, NS_PER_MS);
    assert_int_equal(script.ready_in_wait_ns, 20 * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, 40 * NS_PER_MS);
}

TEST(a_long_period_does_not_give_them_to_the_wait)
{
    wake_between_looks(3, 100 * NS_PER_MS);
    assert_int_equal(script.ready_in_wait_ns, 20 * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, 40 * NS_PER_MS);
}

TEST(many_short_turns_between_two_looks_are_all_wake_ups)
{
    wake_between_looks(200, 100 * NS_PER_MS);
    assert_int_equal(script.ready_in_wait_ns, 60 * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, 0);
}

/* The kernel's sums are the same in each case: 60 ms of readiness, in three turns of 20 ms in all.
 */
static void expect_by_log(const struct turn turns[static 3], int64_t in_wait_ms)
{
    follow(10 * NS_PER_MS, &(struct step){ 20 * NS_PER_MS, 60, 3, SEEN_BLOCKED, turns }, 1);
    assert_int_equal(script.ready_in_wait_ns, in_wait_ms * NS_PER_MS);
    assert_int_equal(script.ready_elsewhere_ns, (60 - in_wait_ms) * NS_PER_MS);
}

TEST(the_log_tells_preemption_amid_code_from_that_beside_a_wait)
{
    expect_by_log((struct turn[]){ { 5, 9000, true }, { 25, 9000, true }, { 30, 2000 } }, 5);
    expect_by_log((struct turn[]){ { 5, 9000, true }, { 25, 10980, true }, { 30, 20 } }, 35);
    expect_by_log((struct turn[]){ { 5, 19960, true }, { 25, 20, true }, { 30, 20 } }, 60);
    expect_by_log((struct turn[]){ { 5, 20, true }, { 25, 9980, true }, { 30, 10000 } }, 30);
    expect_by_log((struct turn[]){ { 5, 9000 }, { 25, 9000 }, { 30, 2000 } }, 60);
}

TEST(a_preemption_is_placed_only_once_the_log_shows_what_followed)
{
    const struct step steps[] = {
        { 2020 * NS_PER_US, 30, 2, SEEN_RUNNING,
          (struct turn[]){ { 5, 2000, true }, { 25, 20, true } } },
        { 2 * NS_PER_MS, 10, 1, SEEN_BLOCKED, (struct turn[]){ { 10, 2000 } } },
    };
    follow(10 * NS_PER_MS, steps, COUNT_OF(steps));
    assert_int_equal(script.ready_in_wait_ns + script.ready_elsewhere_ns, 40 * NS_PER_MS);
    assert_in_range(script.ready_elsewhere_ns, 35 * NS_PER_MS, 40 * NS_PER_MS);
}

TEST(the_kernels_own_log_is_read_until_it_overruns)
{
    struct switches switches;
    if (!switches_open(&switches, (uint32_t)gettid()))
        skip();
    int64_t start_ns = clock_now_ns();
    while (!switches.tail) {
        usleep(50);
        assert_true(switches_read(&switches));
    }
    assert_true(switches.is_running);
    assert_in_range(switches.last_ns, start_ns, clock_now_ns());
    while (__atomic_load_n(&switches.ring->data_head, __ATOMIC_RELAXED) - switches.tail <
           switches.ring->data_size)
        usleep(50);
    assert_false(switches_read(&switches));
    switches_close(&switches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_for_a_processor_after_a_wake_up_stays_with_the_wait),
        cmocka_unit_test(the_waits_for_later_turns_go_to_the_code_that_ran),
        cmocka_unit_test(a_wait_for_a_processor_on_the_way_into_a_wait_goes_to_that_wait),
        cmocka_unit_test(one_that_is_followed_by_work_or_by_no_wait_goes_to_the_code),
        cmocka_unit_test(a_long_period_does_not_give_them_to_the_wait),
        cmocka_unit_test(many_short_turns_between_two_looks_are_all_wake_ups),
        cmocka_unit_test(the_log_tells_preemption_amid_code_from_that_beside_a_wait),
        cmocka_unit_test(a_preemption_is_placed_only_once_the_log_shows_what_followed),
        cmocka_unit_test(the_kernels_own_log_is_read_until_it_overruns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
