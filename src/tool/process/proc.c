#include "tool/process/proc.h"

#include <dirent.h>
#include <elf.h>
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

bool proc_has_bit(pid_t pid, const char *name, const char *key, int bit)
{
    struct buffer text = { 0 };
    char *heading = memory_format("\n%s:", key);
    const char *line = proc_read(pid, name, &text) ? strstr(text.bytes, heading) : NULL;
    uint64_t mask = line ? strtoull(line + strlen(heading), NULL, 16) : 0;
    free(heading);
    buffer_free(&text);
    return mask >> bit & 1;
}

int64_t proc_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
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

thread_list proc_children(pid_t pid)
{
    thread_list children = { 0 };
    thread_list threads = proc_threads(pid);
    struct buffer list = { 0 };
    VECTOR_EACH(&threads, tid) {
        char *name = memory_format("task/%d/children", *tid);
        char *next = proc_read(pid, name, &list) ? list.bytes : NULL;
        for (uint64_t child; next && text_take_number(&next, 10, &child);)
            VECTOR_PUSH(&children, (pid_t)child);
        free(name);
    }
    buffer_free(&list);
    VECTOR_FREE(&threads);
    return children;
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

uint64_t proc_auxiliary_value(pid_t thread, uint64_t type)
{
    struct buffer bytes = { 0 };
    proc_read(thread, "auxv", &bytes);
    struct cursor vector = cursor_over(bytes.bytes, bytes.size);
    Elf64_auxv_t entry = { 0 };
    while (cursor_read(&vector, &entry, sizeof entry) && entry.a_type != type)
        continue;
    buffer_free(&bytes);
    return entry.a_type == type ? entry.a_un.a_val : 0;
}

bool proc_read_memory(pid_t thread, uintptr_t address, void *into, size_t size)
{
    struct iovec ours = { into, size };
    struct iovec theirs = { (void *)address, size };
    return process_vm_readv(thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}
