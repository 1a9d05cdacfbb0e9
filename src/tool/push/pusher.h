/* Sends windows to Pyroscope from a thread of its own, so that neither the program nor the
 * recording ever waits for the server. */
#ifndef TOOL_PUSH_PUSHER_H
#define TOOL_PUSH_PUSHER_H

#include "tool/model/profile.h"
#include "tool/push/labels.h"

struct push_options {
    char *url; /* a password in it is overwritten */
    const char *service;
    push_tag_list tags;
    const char *folder; /* of the windows */
    /* Told, from any thread, when sending begins to fail and when a window is given up. */
    void (*warn)(const char *format, ...);
    /* Told what is only good news; or NULL. */
    void (*say)(const char *format, ...);
};

struct pusher;

/* Sends nothing yet. Call it before there are other threads, and before the environment is passed
 * on: it takes the secrets out. */
struct pusher *pusher_create(const struct push_options *options, struct error *error);

/* Queues a window for `pusher`, and returns at once. */
void pusher_add(void *pusher, const struct profile *window, const char *path);

/* Takes a few seconds at most to send what is left, reports the counts, and frees the pusher. */
void pusher_finish(struct pusher *pusher);

#endif
