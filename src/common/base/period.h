/* The period of a clock that takes samples. Async-signal-safe. */
#ifndef COMMON_BASE_PERIOD_H
#define COMMON_BASE_PERIOD_H

#include "common/base/compiler.h"

/* A round rate keeps step with a program that has a round rhythm, and with the kernel's tick, whose
 * handler would then hide samples. This moves it by 2.7%, away from the nearest one of a single
 * digit and zeros: 1,000 Hz up and 99 Hz down. With less, the samples creep through a round so
 * slowly that preemptions start them over first. The odd divisor leaves no short cycle. */
static inline int64_t period_detuned(int64_t asked_ns)
{
    int64_t rate_hz = (NS_PER_SECOND + asked_ns / 2) / asked_ns;
    int64_t unit_hz = 1;
    while (rate_hz / unit_hz >= 10)
        unit_hz *= 10;
    int64_t shift_ns = asked_ns * 1000 / 36618;
    return rate_hz % unit_hz * 2 > unit_hz ? asked_ns + shift_ns : asked_ns - shift_ns;
}

#endif
