#include "tool/sources/callgrind/log.h"

#include <string.h>

#include "tool/formats/limits.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

enum { MOST_LINES = 8 };

/* Most lines start with "==PID==" or "--PID--". */
static char *without_prefix(char *line)
{
    char *text = line;
    uint64_t pid;
    bool has_prefix = (text_take(&text, "==") || text_take(&text, "--")) &&
                      text_take_number(&text, 10, &pid) &&
                      (text_take(&text, "==") || text_take(&text, "--"));
    return text_skip_space(has_prefix ? text : line);
}

/* Warnings come before the cause. After it come pages of stacks, and how to report a bug. */
void valgrind_log_explain(const char *path, struct buffer *output)
{
    struct buffer log = { 0 };
    struct error ignored;
    file_read(path, LIMIT_STREAM_BYTES, &log, &ignored);
    struct line_reader lines = lines_over(buffer_string(&log), log.size);
    char *last[MOST_LINES] = { 0 };
    size_t count = 0;
    for (char *line; (line = lines_next(&lines));) {
        line = without_prefix(line);
        if (text_take(&line, "host stacktrace:") || text_take(&line, "sched status:") ||
            text_take(&line, "Note: see also the FAQ"))
            break;
        if (!*line || text_take(&line, "by 0x") ||
            (count > 0 && strcmp(line, last[(count - 1) % MOST_LINES]) == 0))
            continue;
        free(last[count % MOST_LINES]);
        last[count++ % MOST_LINES] = memory_copy_string(line);
    }
    for (size_t i = count - LESSER(count, MOST_LINES); i < count; i++) {
        buffer_format(output, "\n  %s", last[i % MOST_LINES]);
        free(last[i % MOST_LINES]);
    }
    lines_free(&lines);
    buffer_free(&log);
}
