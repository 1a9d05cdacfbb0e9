#include "agent/api/hosting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "agent/api/command.h"
#include "agent/api/failure.h"
#include "common/base/system_call.h"

enum {
    /* Above the numbers that programs expect to get, or assign by dup2(). */
    LOWEST_DESCRIPTOR = 200,
    /* For a command that has been stopped. One that runs gives up on its server much sooner. */
    LONGEST_WAIT_SECONDS = 60,
};

static struct {
    int socket;
    ino_t inode; /* the program may have closed the socket, and used its number again */
    struct host_answer answer;
} hosting;

static bool has_socket(void)
{
    struct stat status = { 0 };
    return hosting.inode && SYSTEM_CALL(SYS_fstat, hosting.socket, &status) == 0 &&
           S_ISSOCK(status.st_mode) && status.st_ino == hosting.inode;
}

static void keep_socket(int socket)
{
    long moved = SYSTEM_CALL(SYS_fcntl, socket, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (moved >= 0)
        SYSTEM_CALL(SYS_close, socket);
    hosting.socket = moved >= 0 ? (int)moved : socket;
    struct stat status = { 0 };
    SYSTEM_CALL(SYS_fstat, hosting.socket, &status);
    hosting.inode = status.st_ino;
    struct timeval patience = { .tv_sec = LONGEST_WAIT_SECONDS };
    SYSTEM_CALL(SYS_setsockopt, hosting.socket, SOL_SOCKET, SO_RCVTIMEO, &patience,
                sizeof patience);
}

static long receive(void *bytes, size_t size)
{
    long count;
    do
        count = SYSTEM_CALL(SYS_read, hosting.socket, bytes, size);
    while (count == -EINTR);
    return count;
}

static int await_answer(void)
{
    long size = receive(&hosting.answer, sizeof hosting.answer);
    if (size == -EAGAIN)
        return failure_set(ETIMEDOUT, "the chiri command that saves the windows does not answer");
    if (size != sizeof hosting.answer)
        return failure_set(EIO, "the chiri command that saves the windows has died");
    return hosting.answer.failure ? failure_join(hosting.answer.failure, hosting.answer.text, NULL)
                                  : 0;
}

void hosting_leave(void)
{
    if (has_socket())
        SYSTEM_CALL(SYS_close, hosting.socket);
    hosting.inode = 0;
}

static int await_exit(int failure)
{
    char byte;
    command_release(failure != ETIMEDOUT && receive(&byte, 1) != -EAGAIN);
    hosting_leave();
    return failure;
}

int hosting_start(const char *const *words, const struct host_answer **recording)
{
    int pair[2] = { -1, -1 };
    int failure =
        (int)-SYSTEM_CALL(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);
    if (failure)
        return failure_join(failure, "cannot make a socket: ", failure_describe(failure), NULL);
    keep_socket(pair[0]);
    failure = command_start(words, pair[1]);
    SYSTEM_CALL(SYS_close, pair[1]);
    *recording = &hosting.answer;
    failure = failure ? failure : await_answer();
    return failure ? await_exit(failure) : 0;
}

int hosting_finish(void)
{
    /* Then the command has taken its closing for the end. */
    if (!has_socket()) {
        command_release(false);
        return 0;
    }
    SYSTEM_CALL(SYS_shutdown, hosting.socket, SHUT_WR);
    return await_exit(await_answer());
}
