#include "agent/api/failure.h"

#include <stdarg.h>
#include <string.h>

#include "agent/runtime/export.h"
#include "chiri/chiri.h"
#include "common/base/text.h"

static THREAD_LOCAL const char *last_message;

int failure_set(int code, const char *message)
{
    last_message = message;
    return code;
}

int failure_join(int code, const char *part, ...)
{
    static char joined[1024];
    struct text text = text_over(joined, sizeof joined - 1);
    va_list parts;
    va_start(parts, part);
    for (; part; part = va_arg(parts, const char *))
        text_add(&text, part);
    va_end(parts);
    return failure_set(code, joined);
}

int failure_to_store(int code)
{
    return failure_join(code, "cannot store samples: ", failure_describe(code),
                        "; set TMPDIR to a folder with free space", NULL);
}

const char *failure_describe(int code)
{
    const char *description = strerrordesc_np(code);
    return description ? description : "unknown error";
}

const char *chiri_error(void)
{
    return last_message ? last_message : "";
}
