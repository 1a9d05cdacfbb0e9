/* The windows that wait to be sent. Each has a small file of the same name in FOLDER/.unsent, with
 * the labels that it was recorded under, so that the next run can send what this one could not.
 * Several processes may share a folder: an entry is locked while it is sent. */
#ifndef TOOL_PUSH_QUEUE_H
#define TOOL_PUSH_QUEUE_H

#include "tool/push/labels.h"

/* The server's limit is an hour, by its own clock. */
#define QUEUE_LONGEST_WAIT_NS (NS_PER_SECOND * 58 * 60)

struct queue {
    const char *folder;
    uint64_t server; /* entries for another are left alone, until they are too old for any */
};

struct queue_entry {
    int descriptor;
    char *path;
    char *window_path;
    int64_t time_unix_ns;
    uint32_t sent_requests;
    struct series_labels labels;
};

typedef VECTOR(char *) queue_names;

bool queue_add(const struct queue *queue, const char *name, int64_t time_unix_ns,
               const struct series_labels *labels, struct error *error);

/* Oldest first. */
queue_names queue_list(const struct queue *queue);
void queue_names_free(queue_names *names);

/* False if it is for another server, has been sent, or is being sent. */
bool queue_open(const struct queue *queue, const char *name, struct queue_entry *entry);
void queue_count_request(struct queue_entry *entry);
void queue_close(struct queue_entry *entry, bool is_removed);

/* Removes the queue's folder, if it is empty. */
void queue_tidy(const struct queue *queue);

#endif
