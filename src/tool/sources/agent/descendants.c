#include "tool/sources/agent/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/spool/format.h"
#include "tool/sources/launch/run.h"
#include "tool/util/word_map.h"

typedef VECTOR(struct spool_header) header_list;

/* A fork inherits its parent's lock, before it has a spool of its own. */
static bool is_in_use(int folder)
{
    int descriptor = openat(folder, RECORDING_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = { .l_type = F_WRLCK, .l_start = RECORDING_LOCK_AGENT, .l_len = 1 };
    bool is_locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return is_locked;
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct spool_header *)left)->number,
                   ((const struct spool_header *)right)->number);
}

static header_list read_headers(DIR *folder)
{
    header_list headers = { 0 };
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, SPOOL_FILE_PREFIX, strlen(SPOOL_FILE_PREFIX)) != 0)
            continue;
        int descriptor =
            openat(dirfd(folder), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct spool_header header;
        if (read(descriptor, &header, sizeof header) == sizeof header &&
            memcmp(header.magic, SPOOL_MAGIC, sizeof header.magic) == 0)
            VECTOR_PUSH(&headers, header);
        close(descriptor);
    }
    VECTOR_SORT(&headers, by_number);
    return headers;
}

/* Each process as its last image has it. */
static void add_processes(const header_list *headers, pid_t program, descendant_list *found)
{
    struct word_map is_copy = { 0 };  /* by an image's number */
    struct word_map position = { 0 }; /* by pid: in `found`, plus one */
    VECTOR_EACH(headers, header) {
        struct descendant process = { .pid = (pid_t)header->pid, .seen_ns = header->start_ns };
        process.is_copy = process.pid == program || *word_map_at(&is_copy, header->forked_from);
        *word_map_at(&is_copy, header->number) = process.is_copy;
        uint64_t *known = word_map_at(&position, header->pid);
        if (!*known) {
            VECTOR_PUSH(found, process);
            *known = found->count;
        }
        found->items[*known - 1] = process;
    }
    word_map_free(&is_copy);
    word_map_free(&position);
}

bool descendants_find(void *run, pid_t program, descendant_list *found)
{
    DIR *folder = opendir(((const struct run *)run)->folder);
    if (!folder)
        return false;
    bool has_others = is_in_use(dirfd(folder));
    header_list headers = read_headers(folder);
    add_processes(&headers, program, found);
    VECTOR_FREE(&headers);
    closedir(folder);
    return has_others;
}
