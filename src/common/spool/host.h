/* A program that is not run by chiri record can start one for itself, and is then its host. They
 * talk over a socket, which is the command's standard input. The command answers once when the
 * recording can be joined. The recording ends when the socket is shut down, or no process has it
 * any more; the command then answers again, and exits. */
#ifndef COMMON_SPOOL_HOST_H
#define COMMON_SPOOL_HOST_H

#include <limits.h>
#include <stdint.h>

/* Set in the command's environment. */
#define HOST_VARIABLE "CHIRI_HOSTED"

struct host_answer {
    int32_t failure;     /* 0, or an errno */
    char key[40];        /* of recorder.h */
    char text[PATH_MAX]; /* the recording's folder, or what went wrong */
};

#endif
