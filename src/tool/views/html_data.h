/* A profile as viewer/unpack.js reads it: a JSON object, and columns of numbers that it lists. */
#ifndef TOOL_VIEWS_HTML_DATA_H
#define TOOL_VIEWS_HTML_DATA_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

struct html_data {
    struct buffer json;
    struct buffer columns; /* signed LEB128 */
};

/* One profile of a page. The profiles of a comparison list the same metrics in the same order. */
struct html_run {
    const struct profile *profile;
    const struct profile *source; /* in a comparison, what the profile is a selection from */
    const char *title;
    uint32_t metrics[PROFILE_MAX_METRICS];
    size_t metric_count;
};

/* Appends the run's object to the open array, and its columns. */
void html_data_add_run(struct html_data *data, const struct html_run *run);

/* json_add_text(), but control characters read as in a terminal report. */
void html_data_add_text(struct buffer *json, const char *key, const char *text);

#endif
