#include "tool/sources/agent/descendants.h"

#include <fcntl.h>
#include <unistd.h>

#include "tool/decode/folder.h"
#include "tool/decode/spool_copy.h"
#include "tool/decode/spool_files.h"
#include "tool/sources/launch/run.h"
#include "tool/util/word_map.h"

typedef VECTOR(struct spool_header) header_list;

/* A fork inherits its parent's lock, before it has a spool of its own. */
static bool is_in_use(const char *folder)
{
    int descriptor = spool_files_open_recording(folder);
    struct flock lock = { .l_type = F_WRLCK, .l_start = RECORDING_LOCK_AGENT, .l_len = 1 };
    bool is_locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return is_locked || folder_is_mapped_without_lock(folder);
}

static header_list read_headers(const struct run *run)
{
    header_list headers = { 0 };
    spool_numbers numbers = { 0 };
    spool_files_list(run->folder, run->recording, &numbers);
    VECTOR_EACH(&numbers, number) {
        int descriptor = spool_files_open(run->folder, *number);
        /* Reading ahead would fill pages with the zeroes of a sparse file. */
        posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
        struct spool_header header;
        if (spool_copy_read_header(descriptor, &header) && spool_copy_is_spool(&header) &&
            header.outside_writer == OUTSIDE_WRITER_NONE)
            VECTOR_PUSH(&headers, header);
        close(descriptor);
    }
    VECTOR_FREE(&numbers);
    return headers;
}

/* Each process as its last image has it. */
static void add_processes(const header_list *headers, pid_t program, descendant_list *found)
{
    struct word_map position = { 0 }; /* by pid: in `found`, plus one */
    VECTOR_EACH(headers, header) {
        struct descendant process = { .pid = (pid_t)header->pid, .seen_ns = header->start_ns };
        process.is_copy = (pid_t)header->root_pid == program;
        uint64_t *known = word_map_at(&position, header->pid);
        if (!*known) {
            VECTOR_PUSH(found, process);
            *known = found->count;
        }
        found->items[*known - 1] = process;
    }
    word_map_free(&position);
}

bool descendants_find(void *run, pid_t program, descendant_list *found)
{
    bool has_others = is_in_use(((const struct run *)run)->folder);
    header_list headers = read_headers(run);
    add_processes(&headers, program, found);
    VECTOR_FREE(&headers);
    return has_others;
}
