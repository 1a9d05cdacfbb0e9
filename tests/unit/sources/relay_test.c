#include "tool/sources/launch/relay.h"

#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "support/unit.h"

TEST(the_signal_of_a_timer_inside_chiri_is_not_for_the_program)
{
    struct inherited_signals inherited;
    int signals = relay_open(&inherited);
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
    timer_t timer;
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
    assert_int_equal(poll(&(struct pollfd){ .fd = signals, .events = POLLIN }, 1, -1), 1);
    assert_false(relay_next(signals, &(struct signalfd_siginfo){ 0 }));
    timer_delete(timer);
    close(signals);
    relay_restore(&inherited);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_signal_of_a_timer_inside_chiri_is_not_for_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
