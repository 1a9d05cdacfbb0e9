#include "tool/model/facts.h"

#include <string.h>

#include "tool/model/builder.h"

static size_t position_of(const struct profile *profile, const char *name)
{
    size_t i = 0;
    while (i < profile->facts.count &&
           strcmp(profile_string(profile, profile->facts.items[i].name), name) != 0)
        i++;
    return i;
}

const struct fact *facts_find(const struct profile *profile, const char *name)
{
    size_t position = position_of(profile, name);
    return position < profile->facts.count ? &profile->facts.items[position] : NULL;
}

const char *facts_text(const struct profile *profile, const char *name)
{
    const struct fact *fact = facts_find(profile, name);
    return fact ? profile_string(profile, fact->text) : NULL;
}

int64_t facts_number(const struct profile *profile, const char *name, int64_t otherwise)
{
    const struct fact *fact = facts_find(profile, name);
    return fact ? fact->number : otherwise;
}

static void set(struct profile *profile, const char *name, struct fact fact)
{
    size_t position = position_of(profile, name);
    fact.name = builder_string(profile, name);
    VECTOR_EXTEND(&profile->facts, position + 1);
    profile->facts.items[position] = fact;
}

void facts_set_text(struct profile *profile, const char *name, const char *text)
{
    set(profile, name, (struct fact){ .text = builder_string(profile, text) });
}

void facts_set_number(struct profile *profile, const char *name, const char *unit, int64_t number)
{
    set(profile, name, (struct fact){ .unit = builder_string(profile, unit), .number = number });
}

void facts_add_number(struct profile *profile, const char *name, const char *unit, int64_t number)
{
    uint64_t sum = (uint64_t)facts_number(profile, name, 0) + (uint64_t)number;
    facts_set_number(profile, name, unit, (int64_t)sum);
}

void facts_remove(struct profile *profile, const char *name)
{
    size_t position = position_of(profile, name);
    if (position < profile->facts.count)
        memmove(&profile->facts.items[position], &profile->facts.items[position + 1],
                (--profile->facts.count - position) * sizeof *profile->facts.items);
}
