/* cmocka with the headers that it needs first, and seeded random numbers for property tests. */
#ifndef TESTS_UNIT_SUPPORT_UNIT_H
#define TESTS_UNIT_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Starts the definition of a test that has no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Advances `seed` and returns a number below `limit`. The same seed gives the same numbers. */
uint64_t random_below(uint64_t *seed, uint64_t limit);

#endif
