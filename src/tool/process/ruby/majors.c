#include "tool/process/ruby/majors.h"

/* The counts of minor and of major collections lie side by side, a little before their sum. */
enum { SEARCHED_WORDS = 10, FEWEST_MINORS = 3 };

uint64_t ruby_majors_last_cycle(struct ruby_majors *majors, struct stack_window *memory,
                                uintptr_t gc_count)
{
    uint64_t words[SEARCHED_WORDS + 1];
    if (!window_read(memory, gc_count - SEARCHED_WORDS * sizeof *words, words, sizeof words))
        return 0;
    uint64_t all = words[SEARCHED_WORDS];
    size_t distance = 0;
    size_t matches = 0;
    for (size_t i = 1; i < SEARCHED_WORDS; i++) {
        if (words[i - 1] >= FEWEST_MINORS && words[i - 1] < all && words[i] == all - words[i - 1]) {
            distance = SEARCHED_WORDS - i;
            matches++;
        }
    }
    /* Also while a collection begins, and has been counted only once. */
    if (matches != 1)
        return 0;
    uint64_t count = words[SEARCHED_WORDS - distance];
    if (distance != majors->distance || count != majors->count)
        *majors = (struct ruby_majors){ distance, count, all };
    return majors->last_cycle;
}
