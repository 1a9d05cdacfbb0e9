/* Single-steps its own work on x86-64, and at every instruction compares the unwinder's stack with
 * one kept from the calls that it saw. Prints the counts as JSON. */
#include <dlfcn.h>
#include <gmp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "unwind/own_process.h"

#if defined(__x86_64__)

enum { ROOM = 256, TRAP_FLAG = 0x100, LONGEST_CALL = 15, PAINT = 0xa5, PAINTED_BYTES = 8192 };

static struct {
    uintptr_t slot;
    uintptr_t return_address;
} calls[ROOM];
static size_t depth;
static struct unwind_frame previous;
static pid_t main_thread;
static volatile bool is_stepping;
static struct {
    size_t steps;
    size_t truncated;
    size_t wrong;
    size_t thread_steps;
    size_t stack_bytes;
} counts;

static void follow_calls(const struct unwind_frame *frame)
{
    while (depth > 0 && calls[depth - 1].slot < frame->sp)
        depth--;
    uintptr_t top = *(const uintptr_t *)frame->sp;
    if (frame->sp == previous.sp - sizeof top && top - previous.pc <= LONGEST_CALL) {
        calls[depth].slot = frame->sp;
        calls[depth++].return_address = top;
    }
    previous = *frame;
}

/* Also measures how much of the stack beneath it the walk touches. */
__attribute__((noinline)) static void walk_from(const struct unwind_frame *frame, struct walk *walk)
{
    struct stack_window window = own_window(frame->sp);
    volatile uint8_t *floor;
    __asm__ volatile("lea %c1(%%rsp), %0" : "=r"(floor) : "i"(-PAINTED_BYTES));
    memset((void *)floor, PAINT, PAINTED_BYTES - 128);
    unwind_walk(&own_unwinder, &window, frame, walk);
    size_t untouched = 0;
    while (*(volatile uint64_t *)(floor + untouched) == UINT64_MAX / 255 * PAINT)
        untouched += sizeof(uint64_t);
    counts.stack_bytes = GREATER(counts.stack_bytes, PAINTED_BYTES - untouched);
}

static bool is_truncated(const struct walk *walk)
{
    return walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
}

static void check_main_thread(const struct unwind_frame *frame, const struct walk *walk)
{
    follow_calls(frame);
    bool is_wrong = !is_truncated(walk) && walk->count <= depth;
    for (size_t i = 1; i <= depth && i < walk->count - is_truncated(walk); i++)
        is_wrong |= own_address(walk->frames[i].word) + 1 != calls[depth - i].return_address;
    counts.wrong += is_wrong;
    counts.steps++;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct walked_frame frames[ROOM];
    struct walk walk = { frames, ROOM, ROOM };
    struct unwind_frame frame;
    unwind_frame_from_context(&frame, context);
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    if (!own_find_module(NULL, frame.pc))
        own_list_modules();
    walk_from(&frame, &walk);
    counts.truncated += is_truncated(&walk);
    if (gettid() == main_thread) {
        check_main_thread(&frame, &walk);
    } else {
        counts.wrong += walk.count > 2;
        counts.thread_steps++;
    }
}

__attribute__((noinline)) static void step_through(void (*work)(void))
{
    depth = 0;
    is_stepping = true;
    __asm__ volatile("int3" : : : "memory");
    work();
    is_stepping = false;
}

static int compare_numbers(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* Lazy binding, the PLT, callbacks, alloca and the vDSO. */
static void use_libc(void)
{
    int numbers[] = { 5, 3, 9, 1, 7 };
    char text[64];
    struct timespec now;
    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare_numbers);
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(text, sizeof text, "%d %g", numbers[0], (double)now.tv_nsec / 7);
}

/* _init, _fini and the compiler's start-up stubs have no tables. */
static void load_and_unload(void)
{
    dlclose(dlopen("libresolv.so.2", RTLD_NOW));
}

/* Nor has GMP's assembly. */
static void use_gmp(void)
{
    mpz_t left;
    mpz_t right;
    mpz_inits(left, right, NULL);
    mpz_fac_ui(left, 400);
    mpz_ui_pow_ui(right, 7, 500);
    mpz_mul(right, left, right);
    mpz_add_ui(right, right, 1);
    mpz_tdiv_qr(left, right, right, left);
    free(mpz_get_str(NULL, 10, left));
}

static int return_at_once(void *unused)
{
    return unused != NULL;
}

/* The parent waits until the child has ended. */
static void start_thread(void)
{
    static _Alignas(16) char stack[1 << 17];
    clone(return_at_once, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*work)(void);
    } works[] = { { "libc", use_libc },
                  { "loader", load_and_unload },
                  { "gmp", use_gmp },
                  { "clone", start_thread } };
    main_thread = gettid();
    own_list_modules();
    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
              NULL);
    /* Binds what the unwinder calls, for lazy binding takes much stack. */
    step_through(tzset);
    memset(&counts, 0, sizeof counts);
    for (size_t i = 0; count == 2 && i < COUNT_OF(works); i++) {
        if (strcmp(arguments[1], works[i].name) == 0)
            step_through(works[i].work);
    }
    printf("{\"steps\": %zu, \"truncated\": %zu, \"wrong\": %zu, \"thread_steps\": %zu, "
           "\"stack_bytes\": %zu}\n",
           counts.steps, counts.truncated, counts.wrong, counts.thread_steps, counts.stack_bytes);
    return 0;
}

#endif
