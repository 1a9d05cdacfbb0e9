#include "common/wall/task_stat.h"

#include <string.h>

#include "common/base/text.h"

/* "TID (NAME) STATE", five numbers, and the kernel's flags. A name may hold any character. */
bool task_stat_parse(const char *line, struct task_facts *facts)
{
    enum { FIELDS_BEFORE_FLAGS = 7, IS_EXITING = 0x4, IS_IO_WORKER = 0x10 };
    const char *name = strchr(line, '(');
    const char *rest = strrchr(line, ')');
    if (name && rest > name)
        text_copy(facts->name, LESSER(sizeof facts->name, (size_t)(rest - name)), name + 1);
    for (int field = 0; rest && field < FIELDS_BEFORE_FLAGS; field++)
        rest = strchr(rest + 1, ' ');
    uint64_t flags = 0;
    while (rest && *++rest >= '0')
        flags = flags * 10 + (unsigned)(*rest - '0');
    return rest && !(flags & (IS_EXITING | IS_IO_WORKER));
}
