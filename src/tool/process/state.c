#include "tool/process/state.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tool/process/proc.h"
#include "tool/util/file.h"

/* The fields after the state's letter. */
enum {
    PARENT = 0,
    SESSION = 2,
    FLAGS = 5,
    SYSTEM = 11,
    CHILDREN_SYSTEM = 13,
    THREADS = 16,
    START = 18,
    START_CODE = 22,
    START_STACK = 24,
    FIELD_COUNT
};
enum { PF_FORKNOEXEC = 0x40, LONGEST_LINE_BYTES = 1 << 16 };

/* "PID (NAME) LETTER FIELD...", where the name may hold anything. */
static bool parse(char *line, struct process_state *state)
{
    char *name = strchr(line, '(');
    char *next = strrchr(line, ')');
    if (!name || !next || strlen(next) <= strlen(") S"))
        return false;
    char letter = next[2];
    *next = '\0';
    next += strlen(") S");
    int64_t fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strtoll(next, &next, 10);
    int64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    *state = (struct process_state){
        .is_stopped = letter == 'T',
        .is_bare_fork = fields[FLAGS] & PF_FORKNOEXEC,
        .parent = (pid_t)fields[PARENT],
        .session = (pid_t)fields[SESSION],
        .system_ns = fields[SYSTEM] * tick_ns,
        .children_system_ns = fields[CHILDREN_SYSTEM] * tick_ns,
        .start_ns = fields[START] * tick_ns,
        .start_code = (uint64_t)fields[START_CODE],
        .start_stack = (uint64_t)fields[START_STACK],
    };
    text_copy(state->name, sizeof state->name, name + 1);
    /* The first thread may have ended before the others. */
    return (letter != 'Z' && letter != 'X') || fields[THREADS] > 1;
}

bool process_state_read(pid_t pid, struct process_state *state)
{
    struct buffer line = { 0 };
    struct error ignored;
    char *path = memory_format("/proc/%d/stat", pid);
    bool is_alive = file_read(path, LONGEST_LINE_BYTES, &line, &ignored) && line.size > 0 &&
                    parse(line.bytes, state);
    free(path);
    buffer_free(&line);
    return is_alive;
}

bool process_image_read(pid_t pid, struct copy_image *image)
{
    struct process_state state;
    if (!process_state_read(pid, &state))
        return false;
    *image = (struct copy_image){ state.start_code, state.start_stack };
    proc_read_memory(pid, proc_auxiliary_value(pid, AT_RANDOM), &image->random,
                     sizeof image->random);
    return true;
}
