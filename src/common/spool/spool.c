#include "common/spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "common/base/architecture.h"
#include "common/base/clock.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"

enum {
    FIRST_SEGMENT_BYTES = SPOOL_FIRST_SEGMENT_REFS * SPOOL_UNIT_BYTES,
    LARGEST_STEP_BYTES = 64 * 1024,
    SHARE_OF_ADDRESS_SPACE = 8,
    /* When the disk or the memory is full, one request in this many looks whether it still is. */
    RETRY_INTERVAL = 256,
    NAP_NS = 20000,
};

static uint64_t page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

static char *address_of(struct spool_header *spool, uint64_t offset)
{
    return spool_at(spool, (spool_ref)(offset / SPOOL_UNIT_BYTES));
}

static uint64_t segment_end(uint64_t offset)
{
    return offset < FIRST_SEGMENT_BYTES ? FIRST_SEGMENT_BYTES
                                        : UINT64_C(2) << (63 - __builtin_clzll(offset));
}

/* Touching a page of a sparse file raises SIGBUS when the disk is full. If the kernel touches it
 * first, by adding 0 to a word of it, that is only an error. The rest of the segment stays
 * inaccessible, so that mlockall() does not fill it. */
static bool reserve_pages(char *start, uint64_t size)
{
    if (SYSTEM_CALL(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) < 0)
        return false;
    /* Or each page would count as a major fault of the program's. */
    SYSTEM_CALL(SYS_madvise, start, size, MADV_WILLNEED);
    for (char *page = start; page < start + size; page += page_bytes()) {
        if (SYSTEM_CALL(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                        FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0)
            return false;
    }
    return true;
}

static int open_file(const char *folder, uint32_t number, int flags)
{
    char name[32];
    struct text text = text_over(name, sizeof name);
    text_add(&text, SPOOL_FILE_PREFIX);
    text_add_number(&text, number, 10);
    return recording_open_file(folder, name, flags);
}

int spool_open_file(const char *folder, uint32_t number)
{
    return open_file(folder, number, O_RDONLY | O_NONBLOCK);
}

int spool_size_file(int descriptor, uint64_t most_bytes)
{
    uint64_t size = align_down(LESSER(most_bytes, system_soft_limit(RLIMIT_FSIZE)), page_bytes());
    long result = size ? SYSTEM_CALL(SYS_ftruncate, descriptor, size) : -EFBIG;
    if (result < 0)
        SYSTEM_CALL(SYS_close, descriptor);
    return result < 0 ? (int)result : descriptor;
}

int spool_create_file(const char *folder, uint32_t number, uint64_t most_bytes)
{
    int descriptor = open_file(folder, number, O_RDWR | O_CREAT | O_EXCL);
    return descriptor < 0 ? descriptor : spool_size_file(descriptor, most_bytes);
}

/* A limit on file size does not apply to writing through a mapping, and the recorder may have none.
 */
static int obtain_file(struct recording *recording, const char *folder, uint32_t number)
{
    uint64_t most_bytes = recording->settings.spool_bytes;
    if (!recording->has_recorder) {
        int descriptor = spool_create_file(folder, number, most_bytes);
        if (descriptor != -ENOENT)
            return descriptor;
        /* The program has deleted the folder. */
        SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, folder, S_IRWXU);
        return spool_create_file(folder, number, most_bytes);
    }
    bool asks_first = system_soft_limit(RLIMIT_FSIZE) < most_bytes;
    int given = asks_first ? recorder_ask(folder, RECORDER_CREATE_SPOOL, number) : -1;
    if (given >= 0)
        return given;
    int own = spool_create_file(folder, number, most_bytes);
    if (own >= 0)
        recorder_hand_over(folder, &recording->descriptors_in_flight, RECORDER_HOLD_SPOOL, number,
                           own);
    else if (!asks_first)
        given = recorder_ask(folder, RECORDER_CREATE_SPOOL, number);
    return own < 0 && (given >= 0 || given == -ETIMEDOUT) ? given : own;
}

/* A private page, the first segment and the page after it. Returns the segment, or -errno. */
static long map_first_segment(int descriptor)
{
    size_t shared_bytes = FIRST_SEGMENT_BYTES + page_bytes();
    char *private_page = system_map_zeroes(page_bytes() + shared_bytes);
    if (!private_page)
        return -ENOMEM;
    long result = SYSTEM_CALL(SYS_mmap, private_page + page_bytes(), shared_bytes, PROT_NONE,
                              MAP_SHARED | MAP_NORESERVE | MAP_FIXED, descriptor, 0);
    if (result >= 0) {
        system_unlock((void *)result, shared_bytes);
        /* No read-ahead into the hole. */
        SYSTEM_CALL(SYS_madvise, result, shared_bytes, MADV_RANDOM);
        result = reserve_pages((char *)result, page_bytes()) ? result : -ENOSPC;
    }
    if (result < 0)
        system_unmap(private_page, page_bytes() + shared_bytes);
    return result;
}

/* Under a limit on address space, most of that is left to the program. The limit may have been set
 * at any time. */
static void keep_to_address_limit(struct spool_header *spool, uint64_t least_bytes)
{
    uint64_t share = system_soft_limit(RLIMIT_AS) / SHARE_OF_ADDRESS_SPACE;
    if (share < spool->capacity)
        spool->capacity = LESSER(GREATER(segment_end(share) / 2, least_bytes), spool->capacity);
}

static uint32_t own_pid_namespace(void)
{
    struct stat status = { 0 };
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    return (uint32_t)status.st_ino;
}

struct creation {
    struct recording *recording;
    const char *folder;
    const struct spool_origin *origin; /* one of these two */
    const struct spool_header *old;
    struct spool_header *spool;
    int failure;
};

static void describe_new_image(struct spool_header *spool, const struct creation *creation)
{
    const struct spool_origin *origin = creation->origin;
    spool->first_number = spool->number;
    spool->forked_from = origin->forked_from;
    spool->pid = origin->pid;
    spool->root_pid = origin->root_pid ? origin->root_pid : origin->pid;
    spool->is_from_start = origin->is_from_start;
    spool->start_ns = clock_now_ns();
    text_copy(spool->program, sizeof spool->program, origin->program);
    /* Only whoever cuts windows has to tell whether the process still runs. */
    if (origin->is_outside)
        spool->outside_writer = OUTSIDE_WRITER_OPEN;
    else if (creation->recording->settings.window_ns)
        spool->pid_namespace = own_pid_namespace();
}

static void describe_same_image(struct spool_header *spool, const struct spool_header *old)
{
    spool->replaces = old->number;
    spool->first_number = old->first_number;
    spool->forked_from = old->forked_from;
    spool->pid = old->pid;
    spool->root_pid = old->root_pid;
    spool->is_from_start = old->is_from_start;
    spool->start_ns = old->start_ns;
    memcpy(spool->program, old->program, sizeof spool->program);
    spool->outside_writer = old->outside_writer;
    spool->pid_namespace = old->pid_namespace;
}

static struct spool_header *begin(int descriptor, uint32_t number, struct creation *creation)
{
    struct stat status = { 0 };
    long address = SYSTEM_CALL(SYS_fstat, descriptor, &status);
    if (address == 0)
        address = map_first_segment(descriptor);
    creation->failure = address < 0 ? (int)-address : 0;
    if (address < 0)
        return NULL;

    struct spool_header *spool = (struct spool_header *)address;
    struct spool_segments *segments = spool_segments(spool);
    segments->origins[spool_segment_of(0)] = (char *)spool;
    segments->mapped_bytes = FIRST_SEGMENT_BYTES;
    segments->next_page = (char *)spool + FIRST_SEGMENT_BYTES;
    spool->version = RECORDING_VERSION;
    spool->architecture = ARCHITECTURE_NATIVE;
    spool->number = number;
    if (creation->old)
        describe_same_image(spool, creation->old);
    else
        describe_new_image(spool, creation);
    spool->capacity = status.st_size;
    keep_to_address_limit(spool, FIRST_SEGMENT_BYTES);
    spool->used = sizeof *spool;
    spool->reserved = page_bytes();
    atomic_thread_fence(memory_order_release);
    memcpy(spool->magic, SPOOL_MAGIC, sizeof spool->magic);
    return spool;
}

static void create(void *state)
{
    struct creation *creation = state;
    uint32_t number = ++creation->recording->image_count;
    int descriptor = obtain_file(creation->recording, creation->folder, number);
    creation->failure = -descriptor;
    if (descriptor >= 0) {
        creation->spool = begin(descriptor, number, creation);
        SYSTEM_CALL(SYS_close, descriptor);
    }
}

struct spool_header *spool_create(struct recording *recording, const char *folder,
                                  const struct spool_origin *origin)
{
    struct creation creation = { .recording = recording, .folder = folder, .origin = origin };
    int failure = private_files_run(create, &creation);
    if (!creation.spool) {
        recording->lost_image_errno = failure ? failure : creation.failure;
        recording->lost_images++;
    }
    return creation.spool;
}

struct spool_header *spool_create_next(struct recording *recording, const char *folder,
                                       const struct spool_header *old)
{
    struct creation creation = { .recording = recording, .folder = folder, .old = old };
    private_files_run(create, &creation);
    return creation.spool;
}

void spool_close(struct spool_header *spool)
{
    struct spool_segments *segments = spool_segments(spool);
    char *first_end = (char *)spool + FIRST_SEGMENT_BYTES;
    /* Most spools never grow, and go in one call. */
    if (segments->next_page == first_end)
        first_end += page_bytes();
    else if (segments->next_page)
        system_unmap(segments->next_page, page_bytes());
    for (uint64_t start = FIRST_SEGMENT_BYTES; start < segments->mapped_bytes; start *= 2)
        system_unmap(address_of(spool, start), start);
    char *private_page = (char *)spool - page_bytes();
    system_unmap(private_page, first_end - private_page);
}

bool spool_write_file(struct spool_header *spool, const char *folder)
{
    int descriptor = open_file(folder, spool->number, O_RDWR | O_CREAT | O_EXCL);
    uint64_t offset = 0;
    for (long count = 1; descriptor >= 0 && count > 0 && offset < spool->used;
         offset += GREATER(count, 0)) {
        uint64_t end =
            LESSER(LESSER(segment_end(offset), spool->used), system_soft_limit(RLIMIT_FSIZE));
        count = end <= offset ? 0
                              : SYSTEM_CALL(SYS_write, descriptor,
                                            address_of(spool, offset) + offset % SPOOL_UNIT_BYTES,
                                            end - offset);
    }
    SYSTEM_CALL(SYS_close, descriptor);
    return offset > 0;
}

void spool_detach(struct spool_header *spool)
{
    for (uint64_t start = 0; start < spool_segments(spool)->mapped_bytes;
         start = segment_end(start))
        SYSTEM_CALL(SYS_mmap, address_of(spool, start), segment_end(start) - start,
                    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
                    -1, 0);
}

/* Returns the page after the new segment, or NULL. */
static char *add_segment(struct spool_header *spool, char *first_page)
{
    struct spool_segments *segments = spool_segments(spool);
    uint64_t start = segments->mapped_bytes;
    keep_to_address_limit(spool, start);
    if (start >= spool->capacity)
        return NULL;
    system_unlock(first_page, page_bytes());
    long segment = system_grow(first_page, page_bytes(), start + page_bytes());
    if (segment < 0) {
        spool->failures++;
        spool_set(spool, COUNTER_GROWTH_ERRNO, ENOMEM);
        return NULL;
    }
    segments->origins[spool_segment_of(start / SPOOL_UNIT_BYTES)] = (char *)(segment - start);
    segments->mapped_bytes = 2 * start;
    return (char *)segment + start;
}

/* With signals blocked, for a collector must not suspend a thread that others are waiting for. */
static bool map_up_to(struct spool_header *spool, uint64_t end)
{
    struct spool_segments *segments = spool_segments(spool);
    for (bool may_grow = true; may_grow && segments->mapped_bytes < end;) {
        uint64_t mask = UINT64_MAX;
        SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
        char *page = atomic_exchange(&segments->next_page, NULL);
        if (page) {
            char *next = segments->mapped_bytes < end ? add_segment(spool, page) : NULL;
            segments->next_page = next ? next : page;
            may_grow = next != NULL;
        } else {
            SYSTEM_CALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
            /* Not after spool_detach(), where nobody is left to wait for. */
            may_grow = spool->capacity > 0;
        }
        SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    }
    return segments->mapped_bytes >= end;
}

__attribute__((noinline)) static bool reserve_up_to(struct spool_header *spool, uint64_t end)
{
    if (end > spool->capacity || (spool->failures && spool->failures++ % RETRY_INTERVAL) ||
        !map_up_to(spool, end))
        return false;
    for (uint64_t reserved; (reserved = spool->reserved) < end;) {
        uint64_t wanted =
            align_up(GREATER(end, reserved + LESSER(reserved, LARGEST_STEP_BYTES)), page_bytes());
        wanted = LESSER(wanted, LESSER(segment_end(reserved), spool->capacity));
        if (wanted <= reserved)
            return false;
        if (!reserve_pages(address_of(spool, reserved), wanted - reserved)) {
            spool->failures++;
            spool_set(spool, COUNTER_GROWTH_ERRNO, ENOSPC);
            return false;
        }
        atomic_compare_exchange_strong(&spool->reserved, &reserved, wanted);
    }
    spool->failures = 0;
    return true;
}

spool_ref spool_allocate(struct spool_header *spool, size_t size, size_t alignment)
{
    size = align_up(size, alignment);
    uint64_t used = atomic_load_explicit(&spool->used, memory_order_relaxed);
    for (;;) {
        uint64_t start = align_up(used, alignment);
        while (UNLIKELY(start + size > segment_end(start)))
            start = segment_end(start);
        uint64_t end = start + size;
        if (end > atomic_load_explicit(&spool->reserved, memory_order_acquire) &&
            !reserve_up_to(spool, end))
            return 0;
        if (atomic_compare_exchange_weak(&spool->used, &used, end))
            return (spool_ref)(start / SPOOL_UNIT_BYTES);
    }
}

void spool_publish(_Atomic spool_ref *head, spool_ref ref, spool_ref *previous)
{
    spool_ref seen = atomic_load(head);
    do
        *previous = seen;
    while (!atomic_compare_exchange_weak(head, &seen, ref));
}
