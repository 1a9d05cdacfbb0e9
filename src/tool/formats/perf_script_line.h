/* One line of what `perf script` prints. -F chooses the fields, and the text does not say which:
 *
 *     COMMAND PID/TID [CPU] MISC DATE CLOCK TIME: PERIOD EVENT: DETAILS FRAME TRAILER
 *
 * DETAILS are a tracepoint's text, a data address, weights and the like. FRAME is "ADDRESS
 * SYMBOL+OFFSET (FILE)"; a call chain has a line for each, after a tab. TRAILER is registers,
 * branches, the instruction and page sizes. A command may hold anything, so fields are told by
 * their shapes, by the widths to which perf pads them, and by the heading before. */
#ifndef TOOL_FORMATS_PERF_SCRIPT_LINE_H
#define TOOL_FORMATS_PERF_SCRIPT_LINE_H

#include "tool/util/text.h"

struct perf_word {
    char *text;
    size_t size;
    size_t width; /* with the blanks before it */
};

struct perf_heading {
    unsigned fields; /* stands for which ones it has; 0 for none */
    struct perf_word command;
    struct perf_word event;
    uint32_t pid; /* 0 unless there are two ids */
    uint32_t tid;
    uint64_t period;
    int64_t time_ns; /* 0 when there is none */
    char *rest;
};

/* `line` is the last that `lines` gave, and `usual_fields` those of the heading before, or 0. */
bool perf_heading_parse(char *line, const struct line_reader *lines, unsigned usual_fields,
                        struct perf_heading *heading);

/* Whether the text begins with a word in hexadecimal. */
bool perf_text_is_frame(const char *text);

/* Where TRAILER begins, or else the text's end. NULL when it cannot be told from the symbol. */
char *perf_text_trailer(char *text);

/* Whether a line that follows a frame holds only fields that a profile has no use for. */
bool perf_line_is_extra(char *line);

/* The FRAME in a heading's rest, which ends at `trailer`; or NULL. */
char *perf_text_frame(char *rest, const char *trailer);

#endif
