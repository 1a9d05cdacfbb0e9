#include "tool/sources/launch/environment.h"

#include <string.h>
#include <unistd.h>

static void append(struct environment *environment, char *entry)
{
    VECTOR_PUSH(&environment->entries, entry);
    environment->entries.count = VECTOR_PUSH(&environment->entries, NULL);
}

void environment_inherit(struct environment *environment)
{
    *environment = (struct environment){ 0 };
    environment->entries.count = VECTOR_PUSH(&environment->entries, NULL);
    for (char **entry = environ; *entry; entry++)
        append(environment, memory_copy_string(*entry));
}

void environment_free(struct environment *environment)
{
    VECTOR_EACH(&environment->entries, entry)
        free(*entry);
    VECTOR_FREE(&environment->entries);
}

static char **find(const struct environment *environment, const char *name)
{
    size_t length = strlen(name);
    VECTOR_EACH(&environment->entries, entry) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    }
    return NULL;
}

const char *environment_get(const struct environment *environment, const char *name)
{
    char **entry = find(environment, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
    char *fresh = memory_format("%s=%s", name, value);
    char **entry = find(environment, name);
    if (!entry) {
        append(environment, fresh);
        return;
    }
    free(*entry);
    *entry = fresh;
}

static bool list_has(const char *list, const char *item, char separator)
{
    size_t length = strlen(item);
    for (const char *found = list; (found = strstr(found, item)); found++) {
        if ((found == list || found[-1] == separator) &&
            (!found[length] || found[length] == separator))
            return true;
    }
    return false;
}

void environment_prepend(struct environment *environment, const char *name, const char *item,
                         char separator)
{
    const char *list = environment_get(environment, name);
    if (list && list_has(list, item, separator))
        return;
    char *longer =
        list && *list ? memory_format("%s%c%s", item, separator, list) : memory_copy_string(item);
    environment_set(environment, name, longer);
    free(longer);
}
