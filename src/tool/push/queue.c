#include "tool/push/queue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/util/file.h"

#define QUEUE_FOLDER "%s/.unsent"

enum { MOST_LABEL_BYTES = 128 << 10 };

/* The labels' fields follow. */
struct entry_header {
    uint64_t server;
    int64_t time_unix_ns;
    uint32_t sent_requests;
    uint32_t label_count;
};

bool queue_add(const struct queue *queue, const char *name, int64_t time_unix_ns,
               const struct series_labels *labels, struct error *error)
{
    char *folder = memory_format(QUEUE_FOLDER, queue->folder);
    char *path = memory_format("%s/%s", folder, name);
    struct entry_header header = { queue->server, time_unix_ns, 0, labels->count };
    struct buffer contents = { 0 };
    buffer_add(&contents, &header, sizeof header);
    buffer_add(&contents, labels->fields.bytes, labels->fields.size);
    bool is_added = false;
    /* A recorder that is just ending may remove the folder in between. */
    for (int attempt = 0; attempt < 2 && !is_added; attempt++) {
        mkdir(folder, 0700);
        is_added = file_write(path, contents.bytes, contents.size, 0, error);
    }
    buffer_free(&contents);
    free(path);
    free(folder);
    return is_added;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

queue_names queue_list(const struct queue *queue)
{
    queue_names names = { 0 };
    char *folder = memory_format(QUEUE_FOLDER, queue->folder);
    DIR *directory = opendir(folder);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            VECTOR_PUSH(&names, memory_copy_string(entry->d_name));
    }
    if (directory)
        closedir(directory);
    free(folder);
    VECTOR_SORT(&names, by_name);
    return names;
}

void queue_names_free(queue_names *names)
{
    VECTOR_EACH(names, name)
        free(*name);
    VECTOR_FREE(names);
}

bool queue_open(const struct queue *queue, const char *name, struct queue_entry *entry)
{
    *entry = (struct queue_entry){ .path = memory_format(QUEUE_FOLDER "/%s", queue->folder, name),
                                   .window_path = memory_format("%s/%s", queue->folder, name) };
    entry->descriptor = open(entry->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    /* Another user's entry could name a window that was not meant to be sent. */
    bool is_held = entry->descriptor >= 0 && flock(entry->descriptor, LOCK_EX | LOCK_NB) == 0 &&
                   fstat(entry->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_nlink > 0 && status.st_uid == geteuid();
    struct entry_header header;
    if (!is_held || read(entry->descriptor, &header, sizeof header) != sizeof header ||
        header.server != queue->server) {
        queue_close(entry, is_held && time(NULL) - status.st_mtime >
                                          QUEUE_LONGEST_WAIT_NS / NS_PER_SECOND);
        return false;
    }
    struct buffer *fields = &entry->labels.fields;
    size_t size = LESSER(status.st_size, MOST_LABEL_BYTES);
    ssize_t count = read(entry->descriptor, buffer_reserve(fields, size), size);
    buffer_resize(fields, GREATER(count, 0));
    entry->labels.count = header.label_count;
    entry->time_unix_ns = header.time_unix_ns;
    entry->sent_requests = header.sent_requests;
    return true;
}

void queue_count_request(struct queue_entry *entry)
{
    entry->sent_requests++;
    /* If this fails, the next run sends the request again, and the server keeps one of the two. */
    (void)!pwrite(entry->descriptor, &entry->sent_requests, sizeof entry->sent_requests,
                  offsetof(struct entry_header, sent_requests));
}

void queue_close(struct queue_entry *entry, bool is_removed)
{
    if (is_removed)
        unlink(entry->path);
    if (entry->descriptor >= 0)
        close(entry->descriptor);
    buffer_free(&entry->labels.fields);
    free(entry->window_path);
    free(entry->path);
}

void queue_tidy(const struct queue *queue)
{
    char *folder = memory_format(QUEUE_FOLDER, queue->folder);
    rmdir(folder);
    free(folder);
}
