#include "agent/wall/privileges.h"

#include "agent/runtime/lines.h"
#include "agent/runtime/tasks.h"
#include "agent/wall/inspect.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum { LINE_BYTES = 8192 }; /* for a thousand groups */

/* Hashes of lines of /proc/self/task/TID/status. */
struct privileges {
    uint64_t credentials;
    uint64_t filters;
    bool has_ended;
};

static bool starts_with(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

static bool read_line(const char *line, void *context)
{
    static const char *const keys[] = { "Uid:", "Gid:", "Groups:", "Cap", "NoNewPrivs:" };
    struct privileges *privileges = context;
    privileges->has_ended |= starts_with(line, "State:\tZ") || starts_with(line, "State:\tX");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (starts_with(line, keys[i]))
            privileges->credentials ^= hash_bytes(line, strlen(line));
    }
    if (starts_with(line, "Seccomp"))
        privileges->filters ^= hash_bytes(line, strlen(line));
    return !starts_with(line, "Cpus_allowed");
}

static bool read_privileges(uint32_t tid, struct privileges *privileges)
{
    char line[LINE_BYTES];
    *privileges = (struct privileges){ 0 };
    inspect_read_file(tid, "/status", line, sizeof line, read_line, privileges);
    return privileges->credentials && !privileges->has_ended;
}

struct comparison {
    struct privileges own;
    uint32_t model;
    enum privileges_verdict verdict;
};

static bool compare_with(uint32_t tid, struct comparison *comparison)
{
    struct privileges theirs;
    if (!read_privileges(tid, &theirs))
        return false;
    comparison->model = tid;
    if (theirs.filters != comparison->own.filters)
        comparison->verdict = PRIVILEGES_NEW_FILTER;
    else if (theirs.credentials != comparison->own.credentials)
        comparison->verdict = PRIVILEGES_CHANGED;
    else
        comparison->verdict = PRIVILEGES_SAME;
    return true;
}

static bool is_unlike(uint32_t tid, void *context)
{
    struct comparison *comparison = context;
    struct task_facts facts;
    if (inspect_task(tid, &facts))
        compare_with(tid, comparison);
    return comparison->verdict != PRIVILEGES_SAME;
}

static enum privileges_verdict compare_once(uint32_t *model)
{
    struct comparison comparison = { .model = *model, .verdict = PRIVILEGES_NO_THREADS };
    if (!read_privileges(SYSTEM_CALL(SYS_gettid), &comparison.own))
        return PRIVILEGES_UNKNOWN;
    if (!compare_with(*model, &comparison) && !tasks_visit_others(is_unlike, &comparison))
        return PRIVILEGES_UNKNOWN;
    *model = comparison.model;
    return comparison.verdict;
}

/* Between two readings, a filter may be put on all threads, or one thread succeed another. */
enum privileges_verdict privileges_compare(uint32_t *model)
{
    enum privileges_verdict verdict = compare_once(model);
    return verdict == PRIVILEGES_SAME ? verdict : compare_once(model);
}
