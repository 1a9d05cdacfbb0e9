#include "tool/util/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct number_text units_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct number_text number = { "" };
    char *next = number.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return number;
}

/* Three digits, in the largest of the units that leaves a whole part. */
static struct number_text scaled(int64_t value, double step, const char *const *names,
                                 size_t name_count)
{
    double amount = (double)value;
    size_t unit = 0;
    for (; unit + 1 < name_count && fabs(amount) >= step - 0.5; unit++)
        amount /= step;
    int decimals = unit == 0 ? 0 : (fabs(amount) < 99.95) + (fabs(amount) < 9.995);
    struct number_text number;
    snprintf(number.text, sizeof number.text, "%.*f %s", decimals, amount, names[unit]);
    return number;
}

struct number_text units_time(int64_t ns)
{
    static const char *const names[] = { "ns", "us", "ms", "s" };
    return ns == 0 ? (struct number_text){ "0 s" } : scaled(ns, 1000, names, COUNT_OF(names));
}

struct number_text units_bytes(int64_t bytes)
{
    static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    return scaled(bytes, 1024, names, COUNT_OF(names));
}

struct number_text units_value(int64_t value, const char *unit)
{
    if (strcmp(unit, UNIT_NANOSECONDS) == 0)
        return units_time(value);
    return strcmp(unit, UNIT_BYTES) == 0 ? units_bytes(value) : units_count(value);
}

bool units_parse_bytes(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double amount = strtod(text, &unit);
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    unit += prefix != NULL;
    bool has_b = strcasecmp(unit, "B") == 0;
    if (prefix)
        amount *= pow(has_b ? 1000 : 1024, (double)(prefix - prefixes + 1));
    if ((*unit && !has_b && !(prefix && strcasecmp(unit, "iB") == 0)) ||
        !(amount >= 1 && amount < 0x1p62))
        return false;
    *bytes = llround(amount);
    return true;
}

double units_percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
