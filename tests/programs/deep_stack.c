/* Stacks of some 130 KiB: more than perf copies, and less than BPF does. Its first argument is one
 * of:
 *   spin      for 100 ms each in main_leaf and in another thread's thread_leaf, beneath 16 calls of
 *             descend, and then a frame whose pages are never touched
 *   faults    makes 4,000 page faults at that depth
 *   has-bpf   succeeds if this user may load a BPF program for perf events
 *   is-loaded succeeds if there is a BPF program with the id that follows */
#include <linux/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;

__attribute__((always_inline)) static inline void spin(void)
{
    for (struct timespec now = { 0 }; now.tv_sec == 0 && now.tv_nsec < 100000000;
         clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)) {
        for (int step = 0; step < 200000; step++)
            sink = sink * 3 + 1;
    }
}

APART static void main_leaf(void)
{
    spin();
    sink += 1;
}

APART static void thread_leaf(void)
{
    spin();
    sink += 2;
}

APART static void fault(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 4000; i++) {
        *(volatile char *)page = 1;
        madvise(page, 1, MADV_DONTNEED);
    }
}

APART static void untouched(void (*leaf)(void))
{
    char room[64 * 1024];
    __asm__ volatile("" : : "r"(room) : "memory");
    leaf();
    sink++;
}

APART static void descend(int depth, void (*leaf)(void))
{
    char room[4000];
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth > 1)
        descend(depth - 1, leaf);
    else
        untouched(leaf);
    sink++;
}

APART static void *other_thread(void *unused)
{
    descend(16, thread_leaf);
    return unused;
}

static int try_bpf(void)
{
    struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV }, { .code = BPF_JMP | BPF_EXIT } };
    union bpf_attr program;
    memset(&program, 0, sizeof program);
    program.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    program.insn_cnt = 2;
    program.insns = (unsigned long)code;
    program.license = (unsigned long)"";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof program) < 0;
}

int main(int count, char **words)
{
    const char *work = count > 1 ? words[1] : "";
    if (strcmp(work, "has-bpf") == 0)
        return try_bpf();
    if (strcmp(work, "is-loaded") == 0) {
        unsigned id = (unsigned)strtoul(words[2], NULL, 10);
        return syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &id, sizeof id) < 0;
    }
    if (strcmp(work, "faults") == 0) {
        descend(16, fault);
        return 0;
    }
    pthread_t thread;
    descend(16, main_leaf);
    return pthread_create(&thread, NULL, other_thread, NULL) || pthread_join(thread, NULL);
}
