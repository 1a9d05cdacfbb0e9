/* Numbers as people read them. The text is returned by value: printf("%s", units_count(n).text). */
#ifndef TOOL_UTIL_UNITS_H
#define TOOL_UTIL_UNITS_H

#include "common/base/compiler.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count"

struct number_text {
    char text[32];
};

struct number_text units_count(int64_t count); /* 1,930 */
struct number_text units_time(int64_t ns);     /* 1.23 s, 45.6 ms */
struct number_text units_bytes(int64_t bytes); /* 12.3 MiB */
/* By the unit's name; one that is not above reads as a count. */
struct number_text units_value(int64_t value, const char *unit);

/* A size above 0, such as 4096, 500MB, 1.5GiB or 2g. MB is a million bytes; M and MiB are 2^20. */
bool units_parse_bytes(const char *text, int64_t *bytes);

/* 0 when `whole` is 0. */
double units_percent(int64_t part, int64_t whole);

#endif
