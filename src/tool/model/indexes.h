/* The hash indexes by which the builder finds a profile's items. Private to this folder. */
#ifndef TOOL_MODEL_INDEXES_H
#define TOOL_MODEL_INDEXES_H

#include <stdlib.h>

#include "tool/util/hash_index.h"

enum table {
    TABLE_STRINGS,
    TABLE_MODULES,
    TABLE_FUNCTIONS,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_LABELS,
    TABLE_SAMPLES,
    TABLE_EDGES,
    TABLE_COUNT
};

struct profile_indexes {
    struct hash_index of[TABLE_COUNT];
};

static inline void indexes_free(struct profile_indexes *indexes)
{
    for (size_t table = 0; indexes && table < TABLE_COUNT; table++)
        hash_index_free(&indexes->of[table]);
    free(indexes);
}

#endif
