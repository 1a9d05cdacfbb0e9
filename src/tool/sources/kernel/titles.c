#include "tool/sources/kernel/titles.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/command_line.h"
#include "tool/process/proc.h"

enum { FIRST_GAP_NS = 10 * NS_PER_MS, LONGEST_GAP_NS = 250 * NS_PER_MS };

/* Its records are read a little late, and it may have called exec since. */
static bool runs_same_program(const struct task_process *process)
{
    char *link = memory_format("/proc/%d/exe", process->pid);
    char path[PATH_MAX] = "";
    bool is_known = readlink(link, path, sizeof path - 1) > 0 && process->executable;
    free(link);
    if (!is_known)
        return true;
    const char *ran = process->executable->path;
    return strncmp(path, ran, strlen(ran)) == 0 && (!path[strlen(ran)] || path[strlen(ran)] == ' ');
}

static void write_title(struct title_watch *watch, pid_t pid, const struct buffer *words,
                        struct spool_writer *writer)
{
    char line[COMMAND_LINE_BYTES];
    struct buffer environment = { 0 };
    proc_read(pid, "environ", &environment);
    command_line_name_process(
        line, words->bytes, words->size, writer->spool->program,
        (struct environment_block){ buffer_string(&environment), environment.size });
    buffer_free(&environment);
    struct title_record record = { .time_ns = clock_now_ns() };
    if (writer_add(writer, RECORD_TITLE, &record, sizeof record, line, strlen(line)))
        watch->hash = hash_bytes(words->bytes, words->size);
}

void titles_check(struct title_watch *watch, const struct recording *recording,
                  const struct task_process *process, struct spool_writer *writer)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < watch->due_ns)
        return;
    watch->gap_ns = LESSER(GREATER(2 * watch->gap_ns, FIRST_GAP_NS), LONGEST_GAP_NS);
    watch->due_ns = now_ns + watch->gap_ns;
    bool is_child = (uint32_t)process->pid != recording->first_pid && !process->is_copy_of_first;
    struct buffer words = { 0 };
    if (proc_read(process->pid, "cmdline", &words) &&
        hash_bytes(words.bytes, words.size) != watch->hash &&
        (is_child || watch->hash ||
         command_line_is_title(words.bytes, words.size, writer->spool->program)) &&
        runs_same_program(process))
        write_title(watch, process->pid, &words, writer);
    buffer_free(&words);
}
