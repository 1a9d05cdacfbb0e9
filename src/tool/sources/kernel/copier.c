#include "tool/sources/kernel/copier.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tool/util/buffer.h"

struct copier {
    struct bpf_object *object;
    int program;
    int ring;
    bool is_prompt;
    size_t ring_bytes;
    size_t page_bytes;
    uint64_t *tail;
    const uint64_t *head; /* the ring follows, after a page */
    struct buffer joined; /* a record that wraps around */
};

int copier_attach(const struct copier *copier, int event)
{
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, copier->program) == 0 ? 0 : errno;
}

int copier_descriptor(const struct copier *copier)
{
    return copier->ring;
}

#ifdef CHIRI_BPF_OBJECT

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

enum { WAKEUPS_IN_RING = 8 };

/* On AArch64 labels that are merely local would share one entry of the GOT. */
__attribute__((visibility("hidden"))) extern const char copier_object[], copier_object_end[];
__asm__(".pushsection .rodata\n"
        ".globl copier_object, copier_object_end\n"
        ".balign 8\n"
        "copier_object: .incbin \"" CHIRI_BPF_OBJECT "\"\n"
        "copier_object_end:\n"
        ".popsection");

static struct bpf_map *map_named(const struct copier *copier, const char *name)
{
    return bpf_object__find_map_by_name(copier->object, name);
}

static struct bpf_program *program_named(const struct copier *copier, const char *name)
{
    return bpf_object__find_program_by_name(copier->object, name);
}

/* A launched program would count the ring in its peak memory. That is also why libbpf's reader is
 * not used, which maps the ring twice over. */
static void *map_ring(const struct copier *copier, size_t offset, size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, copier->ring, (off_t)offset);
    return memory != MAP_FAILED && madvise(memory, size, MADV_DONTFORK) == 0 ? memory : NULL;
}

/* Returns 0 or an errno. */
static int load(struct copier *copier, size_t ring_bytes, unsigned uses)
{
    struct stat namespace;
    int processors = libbpf_num_possible_cpus();
    /* libbpf refuses options whose padding is not zero, as it may not be on the stack. */
    static const struct bpf_object_open_opts opening = { sizeof opening, .object_name = "chiri" };
    copier->object =
        bpf_object__open_mem(copier_object, (size_t)(copier_object_end - copier_object), &opening);
    if (!copier->object || processors < 0 || stat("/proc/self/ns/pid", &namespace) != 0)
        return errno;
    struct copy_options options = { ring_bytes / WAKEUPS_IN_RING, (uint32_t) namespace.st_ino,
                                    uses & COPIER_KERNEL_CHAINS, (uint16_t)processors };
    bool has_uprobes = uses & COPIER_UPROBES;
    bpf_program__set_autoload(program_named(copier, "copy_call"), has_uprobes);
    if (bpf_map__set_initial_value(map_named(copier, ".rodata"), &options, sizeof options) != 0 ||
        bpf_map__set_max_entries(map_named(copier, "ring"), (uint32_t)ring_bytes) != 0 ||
        bpf_map__set_max_entries(map_named(copier, "records"),
                                 (uint32_t)processors + has_uprobes * COPY_PROBES) != 0 ||
        bpf_object__load(copier->object) != 0)
        return errno;
    copier->program = bpf_program__fd(program_named(copier, "copy_sample"));
    copier->ring = bpf_map__fd(map_named(copier, "ring"));
    size_t page = copier->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    copier->ring_bytes = ring_bytes;
    copier->tail = map_ring(copier, 0, page, PROT_READ | PROT_WRITE);
    copier->head = map_ring(copier, page, page + ring_bytes, PROT_READ);
    return copier->tail && copier->head ? 0 : errno;
}

static bool explain_failure(int cause, struct error *error)
{
    struct utsname system;
    if (uname(&system) == 0 && strverscmp(system.release, "5.17") < 0)
        return error_set(error, "BPF needs Linux 5.17 or newer");
    if (cause == EPERM)
        return error_set(error, "BPF needs root, or the capabilities CAP_BPF and CAP_PERFMON");
    return error_set(error, "the kernel refuses the BPF program (%s)", strerror(cause));
}

struct copier *copier_open(size_t ring_bytes, unsigned uses, struct error *error)
{
    libbpf_set_print(NULL);
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
        error_set(error, "BPF needs /sys/kernel/btf/vmlinux, of a kernel with "
                         "CONFIG_DEBUG_INFO_BTF");
        return NULL;
    }
    struct copier *copier = memory_allocate(1, sizeof *copier);
    /* Before Linux 5.11 libbpf raises this limit, which a launched program must not inherit. */
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    int failure = load(copier, ring_bytes, uses);
    setrlimit(RLIMIT_MEMLOCK, &locked);
    malloc_trim(0); /* libbpf has read all the kernel's types */
    if (!failure)
        return copier;
    copier_close(copier);
    if (uses & COPIER_UPROBES)
        return copier_open(ring_bytes, uses & ~COPIER_UPROBES, error);
    explain_failure(failure, error);
    return NULL;
}

void copier_close(struct copier *copier)
{
    if (!copier)
        return;
    if (copier->tail)
        munmap(copier->tail, copier->page_bytes);
    if (copier->head)
        munmap((void *)copier->head, copier->page_bytes + copier->ring_bytes);
    buffer_free(&copier->joined);
    bpf_object__close(copier->object);
    free(copier);
}

static struct cursor ring_slice(struct copier *copier, uint64_t position, size_t size)
{
    const uint8_t *ring = (const uint8_t *)copier->head + copier->page_bytes;
    size_t start = position & (copier->ring_bytes - 1);
    size_t before_end = copier->ring_bytes - start;
    if (size <= before_end)
        return cursor_over(ring + start, size);
    buffer_resize(&copier->joined, 0);
    buffer_add(&copier->joined, ring + start, before_end);
    buffer_add(&copier->joined, ring, size - before_end);
    return cursor_over(copier->joined.bytes, size);
}

void copier_drain(struct copier *copier, int64_t until_ns, copier_visitor *visit, void *context)
{
    for (uint64_t tail = *copier->tail; tail < __atomic_load_n(copier->head, __ATOMIC_ACQUIRE);) {
        const uint32_t *length = (const void *)ring_slice(copier, tail, sizeof *length).next;
        uint32_t size = __atomic_load_n(length, __ATOMIC_ACQUIRE);
        /* It is being written. Finished ones may lie behind it, which an exit must not overtake. */
        if (size & BPF_RINGBUF_BUSY_BIT) {
            sched_yield();
            continue;
        }
        struct cursor record = ring_slice(copier, tail + BPF_RINGBUF_HDR_SZ, size);
        int64_t time_ns = (int64_t)((const struct copy_header *)record.next)->time_ns;
        visit(context, record, time_ns);
        tail += align_up(BPF_RINGBUF_HDR_SZ + size, BPF_RINGBUF_HDR_SZ);
        __atomic_store_n(copier->tail, tail, __ATOMIC_RELEASE);
        if (time_ns > until_ns)
            return;
    }
}

void copier_set_plans(const struct copier *copier, struct copy_image image,
                      const struct copy_plans *plans)
{
    bpf_map_update_elem(bpf_map__fd(map_named(copier, "plans")), &image, plans, BPF_ANY);
}

void copier_set_prompt(struct copier *copier, bool is_prompt)
{
    if (copier->is_prompt != is_prompt)
        bpf_map_update_elem(bpf_map__fd(map_named(copier, "shared")),
                            &(uint32_t){ COPY_WORD_IS_PROMPT }, &(uint64_t){ is_prompt }, BPF_ANY);
    copier->is_prompt = is_prompt;
}

static int64_t read_word(const struct copier *copier, uint32_t index)
{
    int64_t word = 0;
    bpf_map_lookup_elem(bpf_map__fd(map_named(copier, "shared")), &index, &word);
    return word;
}

int64_t copier_losses(const struct copier *copier)
{
    return read_word(copier, COPY_WORD_LOSSES);
}

static int set_probe(const struct copier *copier, uint32_t number, struct copy_probe probe)
{
    return bpf_map_update_elem(bpf_map__fd(map_named(copier, "probes")), &number, &probe, BPF_ANY);
}

int copier_attach_probe(const struct copier *copier, int event, uint32_t number,
                        struct copy_probe probe)
{
    struct bpf_link_create_opts options;
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = number;
    int program = bpf_program__fd(program_named(copier, "copy_call"));
    if (program < 0 || set_probe(copier, number, probe) != 0)
        return -1;
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    return GREATER(link, -1);
}

int64_t copier_stop_probe(const struct copier *copier, uint32_t number)
{
    set_probe(copier, number, (struct copy_probe){ 0 });
    int64_t calls = read_word(copier, COPY_WORD_CALLS + number);
    return GREATER(calls - 1, 0);
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct copier *copier_open(size_t ring_bytes, unsigned uses, struct error *error)
{
    error_set(error, "this chiri was built without BPF; install clang and libbpf-dev, and build "
                     "it again");
    return NULL;
}

void copier_close(struct copier *copier)
{
}

void copier_drain(struct copier *copier, int64_t until_ns, copier_visitor *visit, void *context)
{
}

void copier_set_plans(const struct copier *copier, struct copy_image image,
                      const struct copy_plans *plans)
{
}

void copier_set_prompt(struct copier *copier, bool is_prompt)
{
}

int64_t copier_losses(const struct copier *copier)
{
    return 0;
}

int copier_attach_probe(const struct copier *copier, int event, uint32_t number,
                        struct copy_probe probe)
{
    return -1;
}

int64_t copier_stop_probe(const struct copier *copier, uint32_t number)
{
    return 0;
}

#endif
