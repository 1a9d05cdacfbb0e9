#include "tool/analysis/time_range.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tool/util/text.h"

enum { SECONDS_PER_DAY = 86400 };

/* Later than any profile, and safe to subtract from. */
#define LATEST_NS 8e18

struct number_text time_range_clock(int64_t unix_ns)
{
    struct number_text clock = { "" };
    struct tm local;
    if (localtime_r(&(time_t){ unix_ns / NS_PER_SECOND }, &local))
        strftime(clock.text, sizeof clock.text, "%F %T", &local);
    return clock;
}

/* 30s, 1.5h or 1h30m. */
static bool parse_span(const char *text, int64_t *span_ns)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = { { "ms", 1e-3 }, { "min", 60 }, { "s", 1 },
                  { "m", 60 },    { "h", 3600 }, { "d", SECONDS_PER_DAY } };
    double seconds = 0;
    char *next = (char *)text;
    do {
        char *digits_end = next + strspn(next, "0123456789.");
        char *start = next;
        double count = strtod(start, &next);
        if (next == start || next != digits_end)
            return false;
        size_t unit = 0;
        while (unit < COUNT_OF(units) && !text_take(&next, units[unit].name))
            unit++;
        if (unit == COUNT_OF(units))
            return false;
        seconds += count * units[unit].seconds;
    } while (*next);
    *span_ns = (int64_t)LESSER(seconds * NS_PER_SECOND + 0.5, LATEST_NS);
    return true;
}

struct clock_time {
    struct tm fields;
    int64_t fraction_ns;
    bool has_date;
    bool has_zone;
};

/* [DATE[T]][HH:MM[:SS[.FRACTION]]][ZONE] */
static bool parse_clock(const char *text, struct clock_time *clock)
{
    struct tm date = { 0 };
    const char *next = strptime(text, "%Y-%m-%d", &date);
    *clock = (struct clock_time){ .fields = date, .has_date = next != NULL };
    if (next && timegm(&date) != -1 && date.tm_mday != clock->fields.tm_mday)
        return false;
    if (next && !*next)
        return true;
    next = strptime(next ? next + (*next == 'T') : text, " %H:%M", &clock->fields);
    if (next && *next == ':')
        next = strptime(next, ":%S", &clock->fields);
    if (next && *next == '.') {
        int64_t digit_ns = NS_PER_SECOND;
        for (next++; text_is_digit(*next); next++)
            clock->fraction_ns += (*next - '0') * (digit_ns /= 10);
    }
    clock->has_zone = next && *next;
    if (clock->has_zone && strcmp(next, " UTC") != 0)
        next = strptime(next, " %z", &clock->fields);
    else if (clock->has_zone)
        return true;
    return next && !*next;
}

/* On its own date, or else `days` after the date of `near_ns`. */
static int64_t clock_on_day(struct clock_time clock, int64_t near_ns, int days)
{
    struct tm *fields = &clock.fields;
    long offset = fields->tm_gmtoff;
    if (!clock.has_date) {
        struct tm day = { 0 };
        (clock.has_zone ? gmtime_r : localtime_r)(&(time_t){ near_ns / NS_PER_SECOND + offset },
                                                  &day);
        fields->tm_year = day.tm_year;
        fields->tm_mon = day.tm_mon;
        fields->tm_mday = day.tm_mday + days;
    }
    fields->tm_isdst = -1;
    time_t seconds = clock.has_zone ? timegm(fields) - offset : mktime(fields);
    return LESSER(GREATER(seconds, 0), (time_t)(LATEST_NS / NS_PER_SECOND)) * NS_PER_SECOND +
           clock.fraction_ns;
}

/* A time of day stands for the last one in `whole`, or else for the nearest. */
static int64_t place_clock(struct clock_time clock, struct time_range whole)
{
    int days = 0;
    while (!clock.has_date && days > -2 && clock_on_day(clock, whole.end_ns, days) > whole.end_ns)
        days--;
    int64_t before_ns = clock_on_day(clock, whole.end_ns, days);
    int64_t after_ns = clock_on_day(clock, whole.end_ns, days + 1);
    return whole.start_ns - before_ns > after_ns - whole.end_ns ? after_ns : before_ns;
}

static bool resolve(const char *option, const char *text, struct time_range whole, bool has_date,
                    int64_t *time_ns, struct error *error)
{
    int64_t span_ns;
    struct clock_time clock;
    if (parse_span(text, &span_ns)) {
        *time_ns = whole.end_ns - span_ns;
        return true;
    }
    if (!parse_clock(text, &clock))
        return error_set_usage(error,
                               "--%s takes a span before the end, such as 30s, 5m or 1h30m, or a "
                               "clock time, such as 14:05 or \"2026-03-01 14:05:30\"; not \"%s\"",
                               option, text);
    *time_ns = place_clock(clock, whole);
    return has_date || error_set(error,
                                 "the profile has no clock times, so --%s takes only a "
                                 "span before its end, such as 30s",
                                 option);
}

bool time_range_resolve(struct time_bounds bounds, struct time_range whole,
                        struct time_range *range, struct error *error)
{
    bool has_date = whole.start_ns != 0;
    struct time_range asked = whole;
    if (bounds.since && !resolve("since", bounds.since, whole, has_date, &asked.start_ns, error))
        return false;
    /* In a folder of several days, both times of day are then of the same one. */
    struct time_range rest = { LESSER(GREATER(asked.start_ns, whole.start_ns), whole.end_ns),
                               whole.end_ns };
    if (bounds.until && !resolve("until", bounds.until, rest, has_date, &asked.end_ns, error))
        return false;
    if (bounds.since && bounds.until && asked.start_ns >= asked.end_ns)
        return error_set_usage(error,
                               "--since %s is not before --until %s; spans count back from the "
                               "end, as in --since 5m --until 1m",
                               bounds.since, bounds.until);
    *range = time_range_overlap(asked, whole);
    if (time_range_length(*range) > 0 || (!bounds.since && !bounds.until))
        return true;
    if (!has_date)
        return error_set(error, "nothing was recorded in that time; the profile lasts %s",
                         units_time(time_range_length(whole)).text);
    return error_set(error,
                     "nothing was recorded in that time; the recording lasts %s, from %s to %s",
                     units_time(time_range_length(whole)).text,
                     time_range_clock(whole.start_ns).text, time_range_clock(whole.end_ns).text);
}
