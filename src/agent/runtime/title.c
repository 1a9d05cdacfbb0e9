#include "agent/runtime/title.h"

#include "agent/runtime/lines.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/stack.h"
#include "common/base/clock.h"
#include "common/base/command_line.h"

enum {
    COMPARED_BYTES = 64,
    /* Some servers have a new title for each request. */
    PROMPT_CHANGES = 4,
    LATER_GAP_NS = NS_PER_SECOND,
    ARGUMENTS_FIELD = 48, /* of /proc/self/stat: their start, and then their end */
};

extern void *__libc_stack_end;

static const char *arguments; /* NULL if unknown */
static size_t argument_bytes;
static struct environment_block environment; /* as the process began with it */
static bool is_child;                        /* of the program, by way of exec */

/* These are written by the thread that holds is_writing. */
static atomic_flag is_writing;
static char last_seen[COMPARED_BYTES];
static struct spool_writer writer;
static uint32_t change_count;
static int64_t written_ns;

void title_note_arguments(int count, char *const *words)
{
    if (count > 0) {
        arguments = words[0];
        argument_bytes = (size_t)(strchr(words[count - 1], '\0') + 1 - arguments);
        environment = (struct environment_block){ arguments + argument_bytes };
        for (char *const *variable = words + count + 1;
             *variable == environment.bytes + environment.size; variable++)
            environment.size += strlen(*variable) + 1;
    }
}

static bool read_arguments(const char *line, void *unused)
{
    (void)unused;
    const char *next = strrchr(line, ')');
    for (int field = 2; next && field < ARGUMENTS_FIELD; field++)
        next = strchr(next + 1, ' ');
    uint64_t start = 0;
    uint64_t end = 0;
    if (next && *(next = lines_parse_number(next + 1, 10, &start)))
        lines_parse_number(next + 1, 10, &end);
    /* A program may have moved them to memory that it will free. */
    if (start < end && start > (uintptr_t)__libc_stack_end) {
        arguments = (const char *)(uintptr_t)start;
        argument_bytes = end - start;
    }
    return true;
}

static size_t compared_bytes(void)
{
    return LESSER(strnlen(arguments, COMPARED_BYTES) + 1, COMPARED_BYTES);
}

static void write_title(void *unused)
{
    (void)unused;
    static char line[COMMAND_LINE_BYTES];
    const char *program = writer.spool->program;
    memcpy(last_seen, arguments, compared_bytes());
    if (!is_child && change_count == 0 &&
        !command_line_is_title(arguments, argument_bytes, program))
        return;
    command_line_name_process(line, arguments, argument_bytes, program, environment);
    struct title_record record = { .time_ns = written_ns = clock_now_ns() };
    writer_add(&writer, RECORD_TITLE, &record, sizeof record, line, strlen(line));
    change_count++;
}

static bool has_changed(void)
{
    return strncmp(last_seen, arguments, COMPARED_BYTES) != 0;
}

static void write_if_free(void *unused)
{
    if (!atomic_flag_test_and_set(&is_writing)) {
        write_title(unused);
        atomic_flag_clear(&is_writing);
    }
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)settings;
    if (!arguments && !is_forked) {
        char line[1024];
        lines_read("/proc/self/stat", line, sizeof line, read_arguments, NULL);
    }
    uint32_t none = 0;
    atomic_compare_exchange_strong(&session->recording->first_pid, &none, session->spool->root_pid);
    is_child = session->recording->first_pid != session->spool->root_pid &&
               session->recording->first_pid != session->spool->pid;
    writer = (struct spool_writer){ .spool = session->spool };
    change_count = 0;
    atomic_flag_clear(&is_writing);
    if (arguments)
        write_title(NULL);
    return arguments != NULL;
}

static void after_walk(struct capture *capture)
{
    (void)capture;
    if (UNLIKELY(has_changed()) &&
        (change_count < PROMPT_CHANGES || clock_now_ns() - written_ns > LATER_GAP_NS))
        write_if_free(NULL);
}

static void at_exit(struct thread *thread)
{
    if (!has_changed())
        return;
    uint64_t mask = signals_block_all();
    thread_call_on_work_stack(thread, write_if_free, NULL);
    signals_restore(mask);
}

static void move(struct spool_move *move)
{
    spool_move_writer(move, &writer);
}

static const struct feature title_feature = {
    .id = FEATURE_TITLE,
    .start = start,
    .stop = at_exit,
    .at_exit = at_exit,
    .move = move,
    .after_walk = after_walk,
};
REGISTRY_ADD(chiri_features, title_feature);
