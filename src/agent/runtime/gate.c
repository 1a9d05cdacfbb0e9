#include "agent/runtime/gate.h"

#include "common/base/clock.h"
#include "common/base/system_call.h"

enum { NAP_NS = 20000, MOST_NAPS = 15000 };

bool gate_enter(struct gate *gate)
{
    if (gate->closers > 0)
        return false;
    gate->inside++;
    if (gate->closers <= 0)
        return true;
    gate->inside--;
    return false;
}

void gate_leave(struct gate *gate)
{
    gate->inside--;
}

void gate_close(struct gate *gate)
{
    gate->closers++;
    for (int naps = 0;; naps++) {
        int inside = gate->inside;
        if (inside <= gate->stuck || naps == MOST_NAPS) {
            gate->stuck = GREATER(inside, 0);
            return;
        }
        gate_nap();
    }
}

/* A library's destructor may fork, and the child then opens a gate that has been reset. */
void gate_open(struct gate *gate)
{
    for (int closers = gate->closers;
         closers > 0 && !atomic_compare_exchange_weak(&gate->closers, &closers, closers - 1);)
        continue;
}

void gate_reset(struct gate *gate)
{
    gate->inside = 0;
    gate->closers = 0;
    gate->stuck = 0;
}

void gate_nap(void)
{
    struct timespec duration = clock_timespec(NAP_NS);
    SYSTEM_CALL(SYS_nanosleep, &duration, NULL);
}
