/* Turns a window into the requests of Pyroscope's push API, each within the server's default
 * limits. The same window always gives the same requests. */
#ifndef TOOL_PUSH_REQUESTS_H
#define TOOL_PUSH_REQUESTS_H

#include "tool/model/profile.h"
#include "tool/push/labels.h"

struct push_request {
    struct buffer body; /* gzipped */
    size_t plain_bytes; /* which is what the server's rate limit counts */
};

typedef VECTOR(struct push_request) push_request_list;

/* The time under which a window is filed. */
int64_t push_requests_time_ns(const struct profile *window);

/* Takes `window` over. One with no samples gives no requests. */
bool push_requests_make(struct profile *window, const struct series_labels *labels,
                        push_request_list *requests, struct error *error);
void push_requests_free(push_request_list *requests);

#endif
