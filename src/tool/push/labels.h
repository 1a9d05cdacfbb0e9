/* Labels as Pyroscope takes them. It makes a series of each set of a sample's labels too, and
 * refuses the whole profile if one is over a limit. */
#ifndef TOOL_PUSH_LABELS_H
#define TOOL_PUSH_LABELS_H

#include "tool/util/buffer.h"
#include "tool/util/error.h"
#include "tool/util/vector.h"

enum { PUSH_MOST_LABELS = 30, PUSH_MOST_TAGS = 20 };

typedef VECTOR(const char *) push_tag_list; /* each KEY=VALUE */

/* Labels as fields of a series in a request. */
struct series_labels {
    struct buffer fields;
    uint32_t count;
};

/* `name` and `value` are as the two functions below give them. */
void push_labels_add(struct series_labels *labels, const char *name, const char *value);

/* Appends the nearest name that the server accepts, and the nearest value. */
void push_labels_fit_name(struct buffer *output, const char *name);
void push_labels_fit_value(struct buffer *output, const char *value);

/* The service, the host and the user's tags. A tag that the server would refuse is an error. */
bool push_labels_describe(const char *service, const push_tag_list *tags,
                          struct series_labels *labels, struct error *error);

#endif
