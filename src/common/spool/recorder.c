#include "common/spool/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "common/base/text.h"

/* How long to wait for a recorder that is seen to run, and for one that /proc does not show. */
enum { RUNNING_TIMEOUT_MS = 5000, UNSEEN_TIMEOUT_MS = 250 };

static struct recorder_request blank_request;

void recorder_set_key(const char *key)
{
    text_copy(blank_request.key, sizeof blank_request.key, key ? key : "");
}

const char *recorder_task_file_name(enum task_file file)
{
    static const char *const names[TASK_FILE_COUNT] = { "syscall", "schedstat", "stat", "status" };
    return names[file];
}

socklen_t recorder_address(const char *folder, bool is_abstract, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    const char *slash = strrchr(folder, '/');
    struct text path = text_over(address->sun_path + is_abstract, sizeof address->sun_path - 1);
    text_add(&path, is_abstract && slash ? slash + 1 : folder);
    text_add(&path, "/socket");
    return path.is_cut ? 0 : offsetof(struct sockaddr_un, sun_path) + path.size + 1;
}

static struct ucred peer_of(int connection)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    socklen_t size = sizeof peer;
    SYSTEM_CALL(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

bool recorder_trusts_peer(int connection)
{
    struct ucred peer = peer_of(connection);
    return peer.uid == 0 || peer.uid == SYSTEM_CALL(SYS_geteuid);
}

union rights {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(sizeof(int))];
};

long recorder_send(int connection, const void *bytes, size_t size, int descriptor)
{
    union rights rights = { .bytes = { 0 } };
    rights.head = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof descriptor),
                                    .cmsg_level = SOL_SOCKET,
                                    .cmsg_type = SCM_RIGHTS };
    memcpy(rights.bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
                              .msg_iovlen = 1,
                              .msg_control = &rights,
                              .msg_controllen = descriptor < 0 ? 0 : sizeof rights };
    return SYSTEM_CALL(SYS_sendmsg, connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

long recorder_receive(int connection, void *bytes, size_t size, int *descriptor)
{
    union rights rights = { .bytes = { 0 } };
    struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
                              .msg_iovlen = 1,
                              .msg_control = &rights,
                              .msg_controllen = CMSG_LEN(sizeof *descriptor) };
    long result = SYSTEM_CALL(SYS_recvmsg, connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *descriptor = -1;
    if (rights.head.cmsg_type == SCM_RIGHTS && rights.head.cmsg_len == CMSG_LEN(sizeof *descriptor))
        memcpy(descriptor, rights.bytes + CMSG_LEN(0), sizeof *descriptor);
    return result;
}

static long connect_to(int connection, const char *folder, bool is_abstract)
{
    struct sockaddr_un address;
    socklen_t size = recorder_address(folder, is_abstract, &address);
    return size ? SYSTEM_CALL(SYS_connect, connection, &address, size) : -ENAMETOOLONG;
}

/* Returns the connection, or -errno. Once the recorder is gone, anyone may take its address. */
static int send_request(const char *folder, enum recorder_verb verb, uint32_t spool_number,
                        int descriptor)
{
    int connection =
        (int)SYSTEM_CALL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return connection;
    long result = connect_to(connection, folder, true);
    if (result < 0)
        result = connect_to(connection, folder, false);
    struct recorder_request request = blank_request;
    request.verb = verb;
    request.spool_number = spool_number;
    if (result == 0)
        result = recorder_trusts_peer(connection)
                     ? recorder_send(connection, &request, sizeof request, descriptor)
                     : -EPERM;
    if (result < 0)
        SYSTEM_CALL(SYS_close, connection);
    return result < 0 ? (int)result : connection;
}

void recorder_hand_over(const char *folder, _Atomic uint32_t *in_flight, enum recorder_verb verb,
                        uint32_t spool_number, int descriptor)
{
    /* The kernel passes no descriptor for a user who has more in flight than the limit on open
     * ones. While the recorder is stopped, ours must leave room for the program's. */
    enum { ALWAYS_ALLOWED = 16 };
    if (*in_flight >= ALWAYS_ALLOWED && *in_flight >= system_soft_limit(RLIMIT_NOFILE) / 2)
        return;
    int connection = send_request(folder, verb, spool_number, descriptor);
    if (connection >= 0) {
        ++*in_flight;
        SYSTEM_CALL(SYS_close, connection);
    }
}

static int timeout_ms_of(int connection)
{
    char line[64] = "";
    struct text path = text_over(line, sizeof line);
    text_add(&path, "/proc/");
    text_add_number(&path, (uint64_t)peer_of(connection).pid, 10);
    text_add(&path, "/stat");
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, line, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return UNSEEN_TIMEOUT_MS;
    SYSTEM_CALL(SYS_read, file, line, sizeof line - 1);
    SYSTEM_CALL(SYS_close, file);
    const char *name_end = strrchr(line, ')');
    return name_end && strncmp(name_end, ") T", 3) == 0 ? 0 : RUNNING_TIMEOUT_MS;
}

static void wait_for_answer(int connection)
{
    enum { LONGEST_STEP_MS = 64 };
    struct pollfd answer = { .fd = connection, .events = POLLIN };
    int waited_ms = 0;
    do {
        int step_ms = LESSER(waited_ms + 1, LONGEST_STEP_MS);
        struct timespec step = clock_timespec(step_ms * NS_PER_MS);
        if (SYSTEM_CALL(SYS_ppoll, &answer, 1, &step, NULL, 0) > 0)
            return;
        waited_ms += step_ms;
    } while (waited_ms < timeout_ms_of(connection));
}

int recorder_ask(const char *folder, enum recorder_verb verb, uint32_t spool_number)
{
    int connection = send_request(folder, verb, spool_number, -1);
    if (connection < 0)
        return connection;
    wait_for_answer(connection);
    int32_t failure = ETIMEDOUT;
    int descriptor;
    recorder_receive(connection, &failure, sizeof failure, &descriptor);
    SYSTEM_CALL(SYS_close, connection);
    return descriptor >= 0 ? descriptor : failure > 0 ? -failure : -EMFILE;
}
