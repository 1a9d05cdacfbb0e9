#include "common/spool/recorder.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "common/base/system_call.h"
#include "common/base/text.h"

/* The recorder answers at once unless it has been stopped. */
enum { TIMEOUT_SECONDS = 5 };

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

bool recorder_trusts_peer(int connection)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    socklen_t size = sizeof peer;
    SYSTEM_CALL(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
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

void recorder_hand_over(const char *folder, enum recorder_verb verb, uint32_t spool_number,
                        int descriptor)
{
    int connection = send_request(folder, verb, spool_number, descriptor);
    if (connection >= 0)
        SYSTEM_CALL(SYS_close, connection);
}

int recorder_ask(const char *folder, enum recorder_verb verb, uint32_t spool_number)
{
    int connection = send_request(folder, verb, spool_number, -1);
    if (connection < 0)
        return connection;
    struct pollfd answer = { .fd = connection, .events = POLLIN };
    struct timespec timeout = { .tv_sec = TIMEOUT_SECONDS };
    while (SYSTEM_CALL(SYS_ppoll, &answer, 1, &timeout, NULL, 0) == -EINTR)
        continue;
    int32_t failure = ETIMEDOUT;
    int descriptor;
    recorder_receive(connection, &failure, sizeof failure, &descriptor);
    SYSTEM_CALL(SYS_close, connection);
    return descriptor >= 0 ? descriptor : failure > 0 ? -failure : -EMFILE;
}
