#include "tool/analysis/labels.h"

#include <string.h>

#include "tool/util/word_map.h"

static bool has_key(const struct profile *profile, size_t set, const char *key)
{
    return strcmp(profile_string(profile, profile->labels.items[set].key), key) == 0;
}

bool labels_exist(const struct profile *profile, const char *key)
{
    for (size_t i = 1; i < profile->labels.count; i++) {
        if (has_key(profile, i, key))
            return true;
    }
    return false;
}

bool labels_require(const struct profile *profile, const char *key, struct error *error)
{
    if (labels_exist(profile, key))
        return true;
    struct buffer known = { 0 };
    string_id *keys = labels_keys(profile);
    for (size_t i = 0; keys[i]; i++)
        buffer_format(&known, "%s%s",
                      i ? ", " : "choose one of: ", profile_string(profile, keys[i]));
    error_set(error, "the profile has no label \"%s\"; %s", key,
              known.size ? known.bytes
                         : "a program sets labels through chiri/chiri.h or Chiri.label");
    buffer_free(&known);
    free(keys);
    return false;
}

string_id *labels_values(const struct profile *profile, const char *key)
{
    string_id *values = memory_allocate(profile->labels.count, sizeof *values);
    for (size_t i = 1; i < profile->labels.count; i++) {
        const struct labels *set = &profile->labels.items[i];
        values[i] = has_key(profile, i, key) ? set->value : values[set->rest];
    }
    return values;
}

string_id *labels_keys(const struct profile *profile)
{
    struct word_map seen = { 0 };
    VECTOR_EACH(&profile->labels, set) {
        if (set->key)
            word_map_at(&seen, set->key);
    }
    string_id *keys = memory_allocate(seen.entries.count + 1, sizeof *keys);
    for (size_t i = 0; i < seen.entries.count; i++)
        keys[i] = (string_id)seen.entries.items[i].key;
    word_map_free(&seen);
    return keys;
}
