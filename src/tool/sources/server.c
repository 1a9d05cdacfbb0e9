#include "tool/sources/server.h"
#include "tool/util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/spool/recorder.h"
#include "common/spool/spool.h"
#include "tool/decode/folder.h"
#include "tool/decode/held_files.h"
#include "tool/decode/spool_files.h"
#include "tool/sources/task_files.h"
#include "tool/util/word_map.h"

/* The places in a server's `sockets`. */
enum { STOP_EVENT, ABSTRACT_LISTENER, PATH_LISTENER, FIRST_CONNECTION, SOCKET_COUNT = 128 };
enum { STACK_BYTES = 256 * 1024, SHORTAGE_PAUSE_MS = 10, BATCH_MS = 5 };

struct server {
    const char *folder;
    uint64_t spool_bytes;
    char key[sizeof((struct recorder_request *)0)->key];
    struct recording *shared;
    int recording;
    int plan;
    struct word_map spools; /* from a number to a descriptor */
    pthread_t thread;
    /* Connections wait here for their requests. Anyone may connect and say nothing, so the oldest
     * make room. */
    struct pollfd sockets[SOCKET_COUNT];
    size_t connection_count;
    bool has_answered; /* in this round */
};

/* With an offset and locks of its own. */
static int reopen(int descriptor, int flags)
{
    char *path = memory_format("/proc/self/fd/%d", descriptor);
    int fresh = open(path, flags | O_CLOEXEC);
    free(path);
    return fresh < 0 ? -errno : fresh;
}

/* Half of the descriptors stay free for the rest of chiri. The program has been started by now, and
 * does not inherit the higher limit. */
static bool may_keep(int descriptor)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor >= limit.rlim_cur / 2) {
        limit.rlim_cur = limit.rlim_max;
        return setrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor < limit.rlim_cur / 2;
    }
    return true;
}

/* Takes over the descriptor. */
static bool hold_spool(struct server *server, uint32_t number, int descriptor)
{
    bool is_held = !word_map_find(&server->spools, number) && may_keep(descriptor);
    if (is_held)
        *word_map_at(&server->spools, number) = descriptor;
    else
        close(descriptor);
    return is_held;
}

/* A deleted folder is not made again while the program runs, which would see it come back. */
static int create_spool(struct server *server, uint32_t number)
{
    if (word_map_find(&server->spools, number))
        return -EEXIST;
    int descriptor = spool_create_file(server->folder, number, server->spool_bytes);
    bool is_in_memory = descriptor < 0 && descriptor != -EEXIST && descriptor != -EFBIG;
    if (is_in_memory) {
        descriptor = memfd_create("chiri-spool", MFD_CLOEXEC);
        descriptor = descriptor < 0 ? -errno : spool_size_file(descriptor, server->spool_bytes);
    }
    if (descriptor < 0)
        return descriptor;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if ((copy >= 0 && hold_spool(server, number, copy)) || !is_in_memory)
        return descriptor;
    close(descriptor);
    return -EMFILE;
}

static int list_spools(const struct server *server)
{
    spool_numbers numbers = { 0 };
    VECTOR_EACH(&server->spools.entries, spool)
        VECTOR_PUSH(&numbers, (uint32_t)spool->key);
    size_t size = numbers.count * sizeof *numbers.items;
    int list = size ? memfd_create("chiri-spools", MFD_CLOEXEC) : -1;
    if (list >= 0 && pwrite(list, numbers.items, size, 0) != (ssize_t)size) {
        close(list);
        list = -1;
    }
    VECTOR_FREE(&numbers);
    return list < 0 ? -ENODATA : list;
}

static int release_spool(struct server *server, uint32_t number)
{
    const uint64_t *spool = word_map_find(&server->spools, number);
    if (spool)
        close((int)*spool);
    word_map_remove(&server->spools, number);
    return -ENODATA;
}

static int open_for(struct server *server, int connection, const struct recorder_request *request,
                    bool is_trusted)
{
    const uint64_t *spool = word_map_find(&server->spools, request->spool_number);
    if (request->verb == RECORDER_OPEN_RECORDING)
        return reopen(server->recording, O_RDWR);
    if (request->verb == RECORDER_OPEN_PLAN && is_trusted)
        return reopen(server->plan, O_RDONLY);
    if (request->verb == RECORDER_CREATE_SPOOL)
        return create_spool(server, request->spool_number);
    if (request->verb == RECORDER_OPEN_SPOOL && is_trusted)
        return spool ? reopen((int)*spool, O_RDONLY) : -ENODATA;
    if (request->verb == RECORDER_LIST_SPOOLS && is_trusted)
        return list_spools(server);
    if (request->verb == RECORDER_RELEASE_SPOOL && is_trusted)
        return release_spool(server, request->spool_number);
    uint32_t task_file = request->verb - RECORDER_OPEN_TASK_FILE;
    if (task_file < TASK_FILE_COUNT)
        return task_files_open_for_peer(connection, request->spool_number, task_file);
    return -EACCES;
}

/* Takes the same time wherever they differ. */
static bool has_key(const struct server *server, const struct recorder_request *request)
{
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof server->key; i++)
        difference |= (unsigned char)(server->key[i] ^ request->key[i]);
    return difference == 0;
}

/* False while the request has not come; otherwise the connection is closed. */
static bool serve(struct server *server, int connection)
{
    struct recorder_request request = { 0 };
    int given;
    long size = recorder_receive(connection, &request, sizeof request, &given);
    if (size == -EAGAIN)
        return false;
    bool is_trusted = recorder_trusts_peer(connection);
    bool is_allowed = size == sizeof request && (is_trusted || has_key(server, &request));
    if (given < 0) {
        int opened = is_allowed ? open_for(server, connection, &request, is_trusted) : -EACCES;
        server->has_answered = true;
        int32_t failure = opened < 0 ? -opened : 0;
        long sent = recorder_send(connection, &failure, sizeof failure, opened);
        /* Without the recording, a process that has given up waiting could not count itself. */
        if (sent == -EPIPE && is_allowed && request.verb == RECORDER_OPEN_RECORDING) {
            server->shared->lost_image_errno = ETIMEDOUT;
            server->shared->lost_images++;
        }
        if (opened >= 0)
            close(opened);
    } else if (is_allowed && request.verb == RECORDER_HOLD_FILE) {
        held_files_add(server->folder, given);
    } else if (is_allowed && is_trusted && request.verb == RECORDER_HOLD_SPOOL) {
        hold_spool(server, request.spool_number, given);
    } else {
        close(given);
    }
    close(connection);
    return true;
}

static void accept_connections(struct server *server, int listener)
{
    int connection;
    for (int i = 0;
         i < SOMAXCONN && (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        if (serve(server, connection))
            continue;
        size_t place = server->connection_count++ % (SOCKET_COUNT - FIRST_CONNECTION);
        struct pollfd *socket = &server->sockets[FIRST_CONNECTION + place];
        if (socket->fd >= 0 && !serve(server, socket->fd))
            close(socket->fd);
        socket->fd = connection;
    }
    if (connection < 0 && errno != EAGAIN)
        poll(NULL, 0, SHORTAGE_PAUSE_MS);
}

static void *serve_until_stopped(void *state)
{
    struct server *server = state;
    struct pollfd *sockets = server->sockets;
    while (!sockets[STOP_EVENT].revents) {
        /* poll() refuses more entries than the limit on descriptors. */
        size_t count = SOCKET_COUNT;
        while (sockets[count - 1].fd < 0)
            count--;
        poll(sockets, count, -1);
        server->shared->descriptors_in_flight = 0;
        for (size_t i = count; i-- > ABSTRACT_LISTENER;) {
            if (sockets[i].fd < 0 || !(sockets[i].revents || sockets[STOP_EVENT].revents))
                continue;
            if (i < FIRST_CONNECTION)
                accept_connections(server, sockets[i].fd);
            else if (serve(server, sockets[i].fd))
                sockets[i].fd = -1;
        }
        /* Waking this thread costs a new process more than handing its spool over does. */
        if (!server->has_answered)
            poll(&(struct pollfd){ .fd = sockets[STOP_EVENT].fd, .events = POLLIN }, 1, BATCH_MS);
        server->has_answered = false;
    }
    return NULL;
}

static int listen_at(const char *folder, bool is_abstract)
{
    struct sockaddr_un address;
    socklen_t size = recorder_address(folder, is_abstract, &address);
    int listener = size ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    if (listener < 0 || (fchmod(listener, S_IRUSR | S_IWUSR) == 0 &&
                         bind(listener, (struct sockaddr *)&address, size) == 0 &&
                         listen(listener, SOMAXCONN) == 0))
        return listener;
    close(listener);
    return -1;
}

static void close_sockets(const struct server *server)
{
    for (size_t i = 0; i < SOCKET_COUNT; i++) {
        if (server->sockets[i].fd >= 0)
            close(server->sockets[i].fd);
    }
}

static void free_server(struct server *server)
{
    VECTOR_EACH(&server->spools.entries, spool)
        close((int)spool->value);
    word_map_free(&server->spools);
    close(server->recording);
    close(server->plan);
    free(server);
}

struct server *server_start(struct run *run)
{
    struct server *server = memory_allocate(1, sizeof *server);
    server->folder = run->folder;
    server->spool_bytes = run->plan.settings.spool_bytes;
    server->shared = run->recording;
    server->plan = recording_open_file(run->folder, RECORDING_PLAN_FILE, O_RDONLY);
    server->recording = recording_open_file(run->folder, RECORDING_FILE, O_RDONLY);
    for (size_t i = 0; i < SOCKET_COUNT; i++)
        server->sockets[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
    server->sockets[STOP_EVENT].fd = eventfd(0, EFD_CLOEXEC);
    server->sockets[ABSTRACT_LISTENER].fd = listen_at(run->folder, true);
    server->sockets[PATH_LISTENER].fd = listen_at(run->folder, false);
    uint64_t random[2] = { 0 };
    bool has_key = getentropy(random, sizeof random) == 0;
    snprintf(server->key, sizeof server->key, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    if (!has_key || server->recording < 0 || server->sockets[STOP_EVENT].fd < 0 ||
        thread_start_without_signals(&server->thread, STACK_BYTES, serve_until_stopped, server) !=
            0) {
        close_sockets(server);
        free_server(server);
        return NULL;
    }
    run->recording->has_recorder = true;
    run->key = server->key;
    return server;
}

/* Another user may have put a folder of the same name in the place of ours. */
static bool is_deleted(const char *folder, const char *name, int held)
{
    int descriptor = recording_open_file(folder, name, O_PATH);
    struct stat found;
    struct stat own;
    bool is_same = fstat(descriptor, &found) == 0 && fstat(held, &own) == 0 &&
                   found.st_dev == own.st_dev && found.st_ino == own.st_ino;
    close(descriptor);
    return !is_same;
}

static bool has_deleted_files(const struct server *server)
{
    bool has_any = is_deleted(server->folder, RECORDING_FILE, server->recording) ||
                   is_deleted(server->folder, RECORDING_PLAN_FILE, server->plan);
    VECTOR_EACH(&server->spools.entries, spool) {
        struct stat status;
        has_any |= fstat((int)spool->value, &status) == 0 && status.st_nlink == 0;
    }
    return has_any;
}

static void move_to_new_folder(const struct server *server, struct run *run)
{
    char folder[PATH_MAX];
    int failure;
    struct recording *recording =
        recording_create(&run->settings, run->plan.output, folder, &failure);
    if (!recording)
        return;
    memcpy(recording, run->recording, sizeof *recording);
    uint32_t copied = recording->removed_images;
    spool_numbers numbers = { 0 };
    spool_files_list(run->folder, &(struct recording){ 0 }, &numbers);
    /* A second copy of one fails. */
    VECTOR_EACH(&server->spools.entries, spool)
        VECTOR_PUSH(&numbers, (uint32_t)spool->key);
    VECTOR_EACH(&numbers, number) {
        const uint64_t *held = word_map_find(&server->spools, *number);
        int from = held ? (int)*held : spool_open_file(run->folder, *number);
        copied += from >= 0 && spool_files_add(folder, *number, from);
        if (!held && from >= 0)
            close(from);
    }
    VECTOR_FREE(&numbers);
    if (copied + recording->lost_images < recording->image_count) {
        recording->lost_images = recording->image_count - copied;
        recording->lost_image_errno = ENOENT;
    }
    folder_remove(run->folder);
    recording_leave(run->recording);
    run->recording = recording;
    memcpy(run->folder, folder, sizeof folder);
    run_save_plan(run);
}

void server_finish(struct server *server, struct run *run)
{
    if (!server)
        return;
    eventfd_write(server->sockets[STOP_EVENT].fd, 1);
    pthread_join(server->thread, NULL);
    run->key = NULL;
    close_sockets(server);
    if (has_deleted_files(server))
        move_to_new_folder(server, run);
    free_server(server);
}
