/* Posts to Pyroscope, with libcurl. One thread at a time may use a client. */
#ifndef TOOL_PUSH_CLIENT_H
#define TOOL_PUSH_CLIENT_H

#include <stdatomic.h>

#include "tool/util/buffer.h"
#include "tool/util/error.h"

struct push_client;

enum push_outcome {
    PUSH_ACCEPTED,
    PUSH_BUSY,        /* the server answered, and may accept it later */
    PUSH_UNREACHABLE, /* no answer came */
    PUSH_REFUSED,     /* it never will */
};

struct push_answer {
    enum push_outcome outcome;
    int64_t retry_after_ns; /* or 0 */
    char reason[400];       /* has no secret in it */
};

/* Takes the secrets out of the environment, and overwrites a password in `url`: both can be read in
 * /proc. Call it before there are other threads. */
struct push_client *push_client_create(char *url, struct error *error);
void push_client_free(struct push_client *client);

/* The server, for messages. */
const char *push_client_name(const struct push_client *client);
/* Equal for clients of the same URL and tenant. */
uint64_t push_client_identity(const struct push_client *client);

/* Gives up within a second of `*deadline_ns` on clock_now_ns(), which another thread may change. */
struct push_answer push_client_post(struct push_client *client, const struct buffer *body,
                                    _Atomic int64_t *deadline_ns);

#endif
