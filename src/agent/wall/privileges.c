#include "agent/wall/privileges.h"

#include "agent/runtime/lines.h"
#include "agent/runtime/tasks.h"
#include "agent/wall/inspect.h"
#include "agent/wall/task_files.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum { LINE_BYTES = 8192 }; /* for a thousand groups */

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
    *privileges = (struct privileges){ .root = task_files_root(tid) };
    task_files_read(tid, TASK_STATUS, line, sizeof line, read_line, privileges);
    return privileges->credentials && !privileges->has_ended;
}

static bool compare_with(uint32_t tid, struct privileges_check *check)
{
    struct privileges theirs;
    if (!read_privileges(tid, &theirs))
        return false;
    check->model = tid;
    if (theirs.filters != check->own.filters)
        check->verdict = PRIVILEGES_NEW_FILTER;
    else if (theirs.credentials != check->own.credentials || theirs.root != check->own.root)
        check->verdict = PRIVILEGES_CHANGED;
    else
        check->verdict = PRIVILEGES_SAME;
    return true;
}

static bool is_unlike(uint32_t tid, void *context)
{
    struct privileges_check *check = context;
    struct task_facts facts;
    if (inspect_task(tid, &facts))
        compare_with(tid, check);
    return check->verdict != PRIVILEGES_SAME;
}

static enum privileges_verdict compare_once(struct privileges_check *check)
{
    check->verdict = PRIVILEGES_NO_THREADS;
    if (!compare_with(check->model, check) && !tasks_visit_others(is_unlike, check))
        return PRIVILEGES_UNKNOWN;
    return check->verdict;
}

/* The watcher's own change only when a filter is put on all threads. */
enum privileges_verdict privileges_compare(struct privileges_check *check)
{
    enum { TRIES = 2 }; /* that may happen between two readings, or one thread succeed another */
    enum privileges_verdict verdict =
        check->own.credentials ? compare_once(check) : PRIVILEGES_UNKNOWN;
    for (int tries = 0; tries < TRIES && verdict != PRIVILEGES_SAME; tries++) {
        if (!read_privileges(SYSTEM_CALL(SYS_gettid), &check->own))
            return PRIVILEGES_UNKNOWN;
        verdict = compare_once(check);
    }
    return verdict;
}
