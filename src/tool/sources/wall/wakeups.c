#include "tool/sources/wall/wakeups.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/wall/switches.h"
#include "tool/sources/kernel/events.h"

/* For a switch, after a record of those that were lost. Each ends with its time. */
enum { ROOM_BYTES = 56 };

static size_t mapping_bytes(void)
{
    return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

bool wakeup_open(struct wakeup *wakeup, pid_t tid)
{
    struct perf_event_attr attributes = switches_event(1);
    int descriptor = event_open(&attributes, tid, -1);
    if (descriptor < 0)
        return false;
    void *ring = mmap(NULL, mapping_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (ring == MAP_FAILED) {
        close(descriptor);
        return false;
    }
    *wakeup = (struct wakeup){ ring, descriptor };
    return true;
}

void wakeup_close(struct wakeup *wakeup)
{
    if (wakeup->ring) {
        munmap(wakeup->ring, mapping_bytes());
        close(wakeup->descriptor);
    }
    *wakeup = (struct wakeup){ 0 };
}

static uint64_t head_of(const struct wakeup *wakeup)
{
    return __atomic_load_n(&wakeup->ring->data_head, __ATOMIC_ACQUIRE);
}

void wakeup_arm(struct wakeup *wakeup)
{
    if (!wakeup->ring)
        return;
    wakeup->is_armed = true;
    wakeup->armed_head = head_of(wakeup);
    __atomic_store_n(&wakeup->ring->data_tail,
                     wakeup->armed_head + ROOM_BYTES - wakeup->ring->data_size, __ATOMIC_SEQ_CST);
}

bool wakeup_is_silent(const struct wakeup *wakeup)
{
    return wakeup->is_armed && head_of(wakeup) == wakeup->armed_head;
}

static const void *word_at(const struct wakeup *wakeup, uint64_t position)
{
    const struct perf_event_mmap_page *ring = wakeup->ring;
    return (const char *)ring + ring->data_offset + position % ring->data_size;
}

int64_t wakeup_take_time_ns(struct wakeup *wakeup)
{
    wakeup->is_armed = false;
    const struct perf_event_header *header = word_at(wakeup, wakeup->armed_head);
    return *(const int64_t *)word_at(wakeup, wakeup->armed_head + header->size - sizeof(int64_t));
}
