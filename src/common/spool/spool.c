#include "common/spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/architecture.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum {
    LARGEST_STEP_BYTES = 64 * 1024,
    SHARE_OF_ADDRESS_SPACE = 32,
    /* When the disk is full, one request in this many looks whether it still is. */
    RETRY_INTERVAL = 256,
};

static uint64_t page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
    SYSTEM_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

/* Touching a page of a sparse file raises SIGBUS when the disk is full. If the kernel touches it
 * first, by adding 0 to a word of it, that is only an error. The rest of the mapping stays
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

/* Returns the mapping's address, or -errno. */
static long map_new_file(const char *folder, uint32_t number, uint64_t capacity)
{
    char name[32];
    struct text text = text_over(name, sizeof name);
    text_add(&text, SPOOL_FILE_PREFIX);
    text_add_number(&text, number, 10);

    long directory =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return directory;
    long descriptor = SYSTEM_CALL(SYS_openat, directory, name,
                                  O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    SYSTEM_CALL(SYS_close, directory);
    if (descriptor < 0)
        return descriptor;
    long result = SYSTEM_CALL(SYS_ftruncate, descriptor, capacity);
    if (result == 0)
        result = SYSTEM_CALL(SYS_mmap, NULL, capacity, PROT_NONE, MAP_SHARED | MAP_NORESERVE,
                             descriptor, 0);
    SYSTEM_CALL(SYS_close, descriptor);
    if (result < 0)
        return result;
    /* No read-ahead into the hole. */
    SYSTEM_CALL(SYS_madvise, result, capacity, MADV_RANDOM);
    if (reserve_pages((char *)result, page_bytes()))
        return result;
    system_unmap((void *)result, capacity);
    return -ENOSPC;
}

struct spool_header *spool_create(struct recording *recording, const char *folder,
                                  const struct spool_origin *origin)
{
    uint64_t allowed =
        LESSER(soft_limit(RLIMIT_FSIZE), soft_limit(RLIMIT_AS) / SHARE_OF_ADDRESS_SPACE);
    uint64_t capacity = align_down(LESSER(recording->settings.spool_bytes, allowed), page_bytes());
    uint32_t number = atomic_fetch_add(&recording->image_count, 1) + 1;
    long address = capacity ? map_new_file(folder, number, capacity) : -EFBIG;
    if (address < 0) {
        recording->lost_image_errno = (int32_t)-address;
        recording->lost_images++;
        return NULL;
    }

    struct spool_header *spool = (struct spool_header *)address;
    spool->version = RECORDING_VERSION;
    spool->architecture = ARCHITECTURE_NATIVE;
    spool->number = number;
    spool->forked_from = origin->forked_from;
    spool->pid = origin->pid;
    spool->is_from_start = origin->is_from_start;
    spool->start_ns = clock_now_ns();
    text_copy(spool->program, sizeof spool->program, origin->program);
    spool->capacity = capacity;
    spool->used = sizeof *spool;
    spool->reserved = page_bytes();
    atomic_thread_fence(memory_order_release);
    memcpy(spool->magic, SPOOL_MAGIC, sizeof spool->magic);
    return spool;
}

void spool_close(struct spool_header *spool)
{
    system_unmap(spool, spool->capacity);
}

static bool reserve_up_to(struct spool_header *spool, uint64_t end)
{
    uint64_t reserved = atomic_load_explicit(&spool->reserved, memory_order_acquire);
    if (LIKELY(end <= reserved))
        return true;
    if (end > spool->capacity || (spool->failures && spool->failures++ % RETRY_INTERVAL))
        return false;

    uint64_t wanted =
        align_up(GREATER(end, reserved + LESSER(reserved, LARGEST_STEP_BYTES)), page_bytes());
    wanted = LESSER(wanted, spool->capacity);
    if (!reserve_pages((char *)spool + reserved, wanted - reserved)) {
        spool->failures++;
        return false;
    }
    spool->failures = 0;
    while (reserved < wanted && !atomic_compare_exchange_weak(&spool->reserved, &reserved, wanted))
        continue;
    return true;
}

spool_ref spool_allocate(struct spool_header *spool, size_t size, size_t alignment)
{
    uint64_t used = atomic_load_explicit(&spool->used, memory_order_relaxed);
    for (;;) {
        uint64_t start = align_up(used, alignment);
        uint64_t end = align_up(start + size, alignment);
        if (!reserve_up_to(spool, end))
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
