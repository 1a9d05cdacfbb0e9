#include "tool/disasm/listing.h"

#include "tool/disasm/visits.h"

struct listing *listing_create(const struct profile *profile, struct sources *sources,
                               function_id function, uint32_t metric, bool with_instructions)
{
    struct listing *listing = memory_allocate(1, sizeof *listing);
    listing->function = function;
    listing->metric = metric;
    visit_vector visits = visits_find(profile, function, metric);
    struct listing_cost *whole = visits_sum(&visits, 1, false);
    listing->cost = *whole;
    free(whole);
    listing_add_lines(listing, profile, sources, &visits);
    if (with_instructions)
        listing_add_instructions(listing, profile, &visits);
    VECTOR_FREE(&visits);
    return listing;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    VECTOR_EACH(&listing->files, file)
        VECTOR_FREE(&file->lines);
    VECTOR_FREE(&listing->files);
    VECTOR_FREE(&listing->instructions);
    arena_free(&listing->arena);
    free(listing);
}

const char *listing_delay_name(enum instruction_delay delay)
{
    static const char *const names[] = {
        [DELAY_NONE] = "instruction",
        [DELAY_LOAD] = "load",
        [DELAY_MULTIPLICATION] = "multiplication",
        [DELAY_DIVISION] = "division",
        [DELAY_ROOT] = "square root",
        [DELAY_ATOMIC] = "atomic operation",
        [DELAY_SYSTEM_CALL] = "system call",
        [DELAY_MICROCODE] = "slow instruction",
    };
    return names[delay];
}
