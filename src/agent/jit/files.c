#include "agent/jit/files.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/jit/dump_tables.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/memory.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/jitdump.h"
#include "common/spool/recorder.h"

enum { MAX_DUMPS = 16, MAX_MIRRORS = 256, PATH_BYTES = 1024 };
enum { FIRST_SEARCH_GAP_NS = 50 * 1000 * 1000 };

struct jit_observer jit_observer;

static _Atomic uint64_t dump_inodes[MAX_DUMPS];
static _Atomic int64_t last_search_ns;
static _Atomic int64_t next_search_ns;
static __typeof__(&mmap) next_mmap;

static bool read_memory(void *context, uintptr_t address, void *into, size_t size)
{
    (void)context;
    return memory_copy(address, into, size);
}

void jit_files_start(void)
{
    jit_observer_release(&jit_observer);
    jit_observer = (struct jit_observer){ .read = read_memory,
                                          .pid = session->spool->pid,
                                          .user = JIT_OWN_USER };
    struct text path = text_over(jit_observer.map_path, sizeof jit_observer.map_path);
    text_add(&path, "/tmp/perf-");
    text_add_number(&path, jit_observer.pid, 10);
    text_add(&path, ".map");
    for (size_t i = 0; i < MAX_DUMPS; i++)
        dump_inodes[i] = 0;
    last_search_ns = next_search_ns = 0;
}

/* Without a recorder to take it, the path has to do. */
static void hand_to_recorder(int descriptor)
{
    recorder_hand_over(session_folder(), &session->recording->descriptors_in_flight,
                       RECORDER_HOLD_FILE, 0, descriptor);
}

enum { READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

static void hand_over_map(void *unused)
{
    (void)unused;
    long descriptor =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, jit_observer.map_path, READ_FLAGS | O_NOFOLLOW);
    if (descriptor >= 0) {
        hand_to_recorder((int)descriptor);
        SYSTEM_CALL(SYS_close, descriptor);
    }
}

void jit_files_watch_map(struct thread *thread, int64_t now_ns)
{
    if (jit_observe_map(&jit_observer, &thread->writer, now_ns))
        private_files_run_in_helper(hand_over_map, NULL);
}

static bool is_new_dump(uint64_t inode)
{
    for (size_t i = 0; i < MAX_DUMPS; i++) {
        uint64_t known = 0;
        if (atomic_compare_exchange_strong(&dump_inodes[i], &known, inode))
            return true;
        if (known == inode)
            return false;
    }
    return false;
}

struct found_dump {
    struct thread *thread;
    const char *path;
    const char *link; /* in /proc, to the program's descriptor of it; or NULL */
};

static void adopt_dump(void *state)
{
    const struct found_dump *dump = state;
    long descriptor = dump->link
                          ? SYSTEM_CALL(SYS_openat, AT_FDCWD, dump->link, READ_FLAGS)
                          : SYSTEM_CALL(SYS_openat, AT_FDCWD, dump->path, READ_FLAGS | O_NOFOLLOW);
    if (descriptor < 0)
        return;
    struct stat status = { 0 };
    if (SYSTEM_CALL(SYS_fstat, descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        is_new_dump(status.st_ino)) {
        jit_observe_dump(&jit_observer, &dump->thread->writer, dump->path, &status);
        hand_to_recorder((int)descriptor);
        dump_tables_follow((int)descriptor, status.st_ino);
    }
    SYSTEM_CALL(SYS_close, descriptor);
}

struct search {
    struct thread *thread;
    int64_t last_ns;
    int64_t next_ns;
    size_t mirror_count;
};

static void write_if_mirror(struct search *search, const struct mapping *mapping)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)mapping->start, &found) == 0 ||
        strstr(mapping->path, " (deleted)") || search->mirror_count++ >= MAX_MIRRORS)
        return;
    struct jit_mirror_record record = { search->last_ns, search->next_ns, mapping->start,
                                        mapping->end, mapping->offset };
    writer_add(&search->thread->writer, RECORD_JIT_MIRROR, &record, sizeof record, mapping->path,
               strlen(mapping->path) + 1);
}

static bool visit_mapping(const char *line, void *context)
{
    struct search *search = context;
    struct mapping mapping;
    lines_parse_mapping(line, &mapping);
    if (!mapping.is_executable || mapping.path[0] != '/')
        return true;
    if (jitdump_has_path(mapping.path))
        adopt_dump(&(struct found_dump){ search->thread, mapping.path, NULL });
    else
        write_if_mirror(search, &mapping);
    return true;
}

static void search_mappings(void *search)
{
    char line[PATH_BYTES];
    lines_read("/proc/thread-self/maps", line, sizeof line, visit_mapping, search);
}

/* With exponential back-off: a JIT opens its jitdump early, and the search is not cheap. */
void jit_files_search_mappings(struct thread *thread, int64_t now_ns, bool is_last)
{
    int64_t due_ns = next_search_ns;
    int64_t next_ns = now_ns + FIRST_SEARCH_GAP_NS + 2 * (now_ns - session->spool->start_ns);
    if (!is_last &&
        (now_ns < due_ns || !atomic_compare_exchange_strong(&next_search_ns, &due_ns, next_ns)))
        return;
    struct search search = { thread, atomic_exchange(&last_search_ns, now_ns), next_ns, 0 };
    private_files_run_in_helper(search_mappings, &search);
}

__attribute__((noinline)) void jit_files_notice_mapped(int descriptor)
{
    char link[64];
    char path[PATH_BYTES] = "";
    struct text text = text_over(link, sizeof link);
    text_add(&text, "/proc/self/task/");
    text_add_number(&text, SYSTEM_CALL(SYS_gettid), 10);
    text_add(&text, "/fd/");
    text_add_number(&text, descriptor, 10);
    SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    bool is_dump = jitdump_has_path(path);
    /* It may be a mirror, which the next search is to find. */
    int64_t soon_ns = last_search_ns + FIRST_SEARCH_GAP_NS;
    if (!is_dump && !strstr(path, " (deleted)") && next_search_ns > soon_ns)
        next_search_ns = soon_ns;
    struct thread *thread = is_dump ? thread_enter() : NULL;
    if (thread) {
        private_files_run_in_helper(adopt_dump, &(struct found_dump){ thread, path, link });
        thread_leave(thread);
    }
}

/* Not on first use: allocators call mmap as they start, and dlsym may allocate. */
void jit_files_load(void)
{
    next_mmap = (__typeof__(&mmap))dlsym(RTLD_NEXT, "mmap");
}

static void *map_without_libc(void *address, size_t size, int protection, int flags, int descriptor,
                              off_t offset)
{
    long result = SYSTEM_CALL(SYS_mmap, address, size, protection, flags, descriptor, offset);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? MAP_FAILED : (void *)result;
}

/* Weak, because the library with the heap's hooks has its own. */
EXPORTED __attribute__((weak)) void *mmap(void *address, size_t size, int protection, int flags,
                                          int descriptor, off_t offset)
{
    jit_files_before_mmap(protection, flags, descriptor);
    return (next_mmap ? next_mmap : map_without_libc)(address, size, protection, flags, descriptor,
                                                      offset);
}

EXPORTED __typeof__(mmap64) mmap64 __attribute__((weak, alias("mmap")));
