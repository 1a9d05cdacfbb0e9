/* What can be known about a program before it runs. */
#ifndef TOOL_SOURCES_LAUNCH_PROGRAM_H
#define TOOL_SOURCES_LAUNCH_PROGRAM_H

#include "tool/util/error.h"

/* The statuses that a shell gives. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

struct program {
    char *path;
    /* These describe the ELF file that will run, which for a script is its interpreter. */
    char *binary_path;
    bool is_static;
    bool gains_privileges; /* setuid, setgid or file capabilities: the loader refuses the agent */
    bool is_foreign;       /* for another processor, word size or C library */
};

/* Looks `name` up as a shell does. On failure, sets `status` too. */
bool program_find(const char *name, struct program *program, int *status, struct error *error);
void program_free(struct program *program);

/* Sets the error for a failed exec, and returns the status. */
int program_explain_failure(const char *name, int cause, struct error *error);

#endif
