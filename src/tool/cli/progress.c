#include "tool/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/util/units.h"

enum { SILENT_MS = 500, INTERVAL_MS = 100 };

#define CLEAR_LINE "\r\033[K"

static void show(const char *stage, size_t done, size_t total)
{
    static int64_t next_ns;
    static bool is_shown;
    int64_t now_ns = clock_now_ns();
    if (!stage) {
        fputs(is_shown ? CLEAR_LINE : "", stderr);
        next_ns = is_shown = false;
    } else if (!next_ns) {
        next_ns = now_ns + SILENT_MS * NS_PER_MS;
    } else if (now_ns >= next_ns) {
        next_ns = now_ns + INTERVAL_MS * NS_PER_MS;
        is_shown = true;
        fprintf(stderr, CLEAR_LINE "chiri: %s", stage);
        if (done)
            fprintf(stderr, ": %s", units_count((int64_t)done).text);
        if (done && total)
            fprintf(stderr, " of %s", units_count((int64_t)total).text);
    }
}

progress_function *progress_for_terminal(void)
{
    return isatty(STDERR_FILENO) ? show : NULL;
}
