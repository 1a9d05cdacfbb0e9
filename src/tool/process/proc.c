#include "tool/process/proc.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

enum { LARGEST_FILE_BYTES = 256 << 20 };

bool proc_read(pid_t pid, const char *name, struct buffer *contents)
{
    struct error ignored;
    char *path = memory_format("/proc/%d/%s", pid, name);
    buffer_free(contents);
    bool is_read = file_read(path, LARGEST_FILE_BYTES, contents, &ignored) && contents->size > 0;
    free(path);
    return is_read;
}

int64_t proc_status_number(pid_t pid, const char *key, bool is_last)
{
    struct buffer status = { 0 };
    char *heading = memory_format("\n%s:", key);
    char *line = proc_read(pid, "status", &status) ? strstr(status.bytes, heading) : NULL;
    int64_t number = -1;
    if (line) {
        line += strlen(heading);
        line[strcspn(line, "\n")] = '\0';
        const char *last = strrchr(line, '\t');
        number = strtoll(is_last && last ? last : line, NULL, 10);
    }
    free(heading);
    buffer_free(&status);
    return number;
}

static int64_t read_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

bool proc_times(pid_t pid, struct proc_times *times)
{
    /* The fields of /proc/PID/stat, counted from the one after the state. */
    enum { SYSTEM = 11, THREADS = 16, START = 18 };
    int64_t cpu_ns = read_cpu_ns(pid);
    struct buffer line = { 0 };
    char *next = proc_read(pid, "stat", &line) ? strrchr(line.bytes, ')') : NULL;
    bool is_alive = next && strlen(next) > strlen(") S");
    if (is_alive) {
        bool has_leader_ended = next[2] == 'Z' || next[2] == 'X';
        int64_t fields[START + 1];
        next += strlen(") S");
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strtoll(next, &next, 10);
        int64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
        *times = (struct proc_times){ cpu_ns, fields[SYSTEM] * tick_ns, fields[START] };
        is_alive = !has_leader_ended || fields[THREADS] > 1;
    }
    buffer_free(&line);
    return is_alive;
}

thread_list proc_threads(pid_t pid)
{
    thread_list threads = { 0 };
    char *path = memory_format("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            VECTOR_PUSH(&threads, (pid_t)strtol(entry->d_name, NULL, 10));
    }
    if (folder)
        closedir(folder);
    free(path);
    return threads;
}

void proc_thread_name(pid_t thread, char name[static 16])
{
    struct buffer line = { 0 };
    if (proc_read(thread, "comm", &line))
        buffer_resize(&line, line.size - 1);
    text_copy(name, 16, buffer_string(&line));
    buffer_free(&line);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static bool parse_mapping(char *line, struct perf_mapping *record)
{
    record->mapping.start = strtoull(line, &line, 16);
    record->mapping.end = *line ? strtoull(line + 1, &line, 16) : 0;
    if (strlen(line) < strlen(" r-xp "))
        return false;
    record->is_code = line[3] == 'x';
    record->mapping.offset = strtoull(line + strlen(" r-xp "), &line, 16);
    line += strspn(line, " ");
    record->inode = strtoull(line + strcspn(line, " "), &line, 10);
    record->path = line + strspn(line, " ");
    return true;
}

void proc_each_mapping(pid_t pid, void (*visit)(void *context, const struct perf_mapping *mapping),
                       void *context)
{
    struct buffer maps = { 0 };
    proc_read(pid, "maps", &maps);
    struct line_reader lines = lines_over(buffer_string(&maps), maps.size);
    for (char *line; (line = lines_next(&lines));) {
        struct perf_mapping record = { 0 };
        if (parse_mapping(line, &record))
            visit(context, &record);
    }
    lines_free(&lines);
    buffer_free(&maps);
}

uint64_t proc_mount_namespace(pid_t thread)
{
    struct stat own;
    struct stat theirs;
    char *path = memory_format("/proc/%d/ns/mnt", thread);
    bool is_known = stat(path, &theirs) == 0 && stat("/proc/self/ns/mnt", &own) == 0;
    free(path);
    return is_known && theirs.st_ino != own.st_ino ? theirs.st_ino : 0;
}

bool proc_read_memory(pid_t thread, uintptr_t address, void *into, size_t size)
{
    struct iovec ours = { into, size };
    struct iovec theirs = { (void *)address, size };
    return process_vm_readv(thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}
