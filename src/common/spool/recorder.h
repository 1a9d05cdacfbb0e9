/* Requests to the recorder: the chiri command that made a recording, while it runs. It opens the
 * recording's files for processes that cannot, because they have changed their user or root folder
 * or the folder has been deleted. It also keeps files open that the program may delete.
 *
 * It listens on an abstract socket, and for other network namespaces on one in the folder. Another
 * user's process must know the key, which is only in the program's environment.
 * Async-signal-safe; in the agent, call from within private_files_run(). */
#ifndef COMMON_SPOOL_RECORDER_H
#define COMMON_SPOOL_RECORDER_H

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/compiler.h"

#define RECORDER_KEY_VARIABLE "CHIRI_RECORDING_KEY"

enum recorder_verb {
    /* These come with a descriptor, and get no answer. */
    RECORDER_HOLD_FILE,
    RECORDER_HOLD_SPOOL,
    /* The answer to these is an errno (32 bits), with a descriptor if that is 0. */
    RECORDER_OPEN_RECORDING,
    RECORDER_OPEN_PLAN,     /* to read, for the recorder's own user */
    RECORDER_OPEN_SPOOL,    /* to read, for the recorder's own user; ENODATA if it is not held */
    RECORDER_LIST_SPOOLS,   /* for the same: a file with the numbers (32 bits) of those held */
    RECORDER_RELEASE_SPOOL, /* for the same; always ENODATA */
    RECORDER_CREATE_SPOOL,
    /* Plus an enum task_file. The number is that of one of the sender's own threads. */
    RECORDER_OPEN_TASK_FILE,
};

/* In a thread's folder of /proc. */
enum task_file { TASK_SYSCALL, TASK_SCHEDSTAT, TASK_STAT, TASK_STATUS, TASK_FILE_COUNT };

struct recorder_request {
    uint32_t verb;
    uint32_t spool_number;
    char key[40];
};

/* Keeps the key for later requests: the program may clear its environment. */
void recorder_set_key(const char *key);

/* Waits for nobody: a descriptor keeps its file even while it lies in the socket. It stays the
 * caller's to close. `in_flight` is the recording's count of those. */
void recorder_hand_over(const char *folder, _Atomic uint32_t *in_flight, enum recorder_verb verb,
                        uint32_t spool_number, int descriptor);

/* A new descriptor, or -errno: ETIMEDOUT, within a few milliseconds, if the recorder is stopped. */
int recorder_ask(const char *folder, enum recorder_verb verb, uint32_t spool_number);

/* For both ends. */

const char *recorder_task_file_name(enum task_file file);

/* Returns the address's length, or 0 if it would be too long. */
socklen_t recorder_address(const char *folder, bool is_abstract, struct sockaddr_un *address);
/* Whether the other end is root or this process's user. */
bool recorder_trusts_peer(int connection);
/* `descriptor` is -1 for none. Both return what the system call does, or -errno; neither waits. */
long recorder_send(int connection, const void *bytes, size_t size, int descriptor);
long recorder_receive(int connection, void *bytes, size_t size, int *descriptor);

#endif
