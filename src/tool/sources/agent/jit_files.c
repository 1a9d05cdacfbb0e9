#include "tool/sources/agent/jit_files.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/spool/jit.h"
#include "tool/decode/jit/held_files.h"

enum { WATCH_MS = 500, SENDER_PATIENCE_MS = 100 };

static int listener = -1;

/* Without the socket, files go by their paths. */
void jit_files_listen(const char *folder)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct text path = text_over(address.sun_path, sizeof address.sun_path);
    text_add(&path, folder);
    text_add(&path, "/" JIT_SOCKET_FILE);
    listener = path.is_cut ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && (fchmod(listener, 0600) != 0 ||
                          bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
                          listen(listener, SOMAXCONN) != 0)) {
        close(listener);
        listener = -1;
    }
}

static int receive_descriptor(int connection)
{
    int descriptor = -1;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof descriptor)];
    struct iovec one_byte = { .iov_base = &byte, .iov_len = 1 };
    struct msghdr message = { .msg_iov = &one_byte,
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, SENDER_PATIENCE_MS);
    if (recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1)
        return -1;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == sizeof control)
        memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    return descriptor;
}

int jit_files_receive(const char *folder)
{
    if (listener < 0)
        return -1;
    for (int connection; (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        int descriptor = receive_descriptor(connection);
        if (descriptor >= 0)
            jit_hold_file(folder, descriptor);
        close(connection);
    }
    return WATCH_MS;
}
