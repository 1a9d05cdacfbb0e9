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
static void (*multiply)(int, int, int, int, int, int, double, double *, int, double *, int, double,
                        double *, int);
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

/* OpenBLAS's kernels align their stack, and keep sp in a register meanwhile. */
static void use_openblas(void)
{
    enum { SIDE = 13, BY_ROWS = 101, AS_IS = 111 };
    static double numbers[3][SIDE * SIDE];
    multiply(BY_ROWS, AS_IS, AS_IS, SIDE, SIDE, SIDE, 1, numbers[0], SIDE, numbers[1], SIDE, 0,
             numbers[2], SIDE);
}

/* Each saves sp in its own way, aligns the stack, and calls the function that it is given. */
#define KERNEL(name, tables, save, store, restore)                                             \
    void name(void (*callee)(void));                                                           \
    __asm__(".text\n" #name ": .if " #tables "\n .cfi_startproc\n .endif\n"                    \
            "push %rbx\n push %r12\n" save "\n sub $4096, %rsp\n and $-512, %rsp\n" store "\n" \
            "mov $3, %r12d\n mov %rdi, (%rsp)\n 1: call *(%rsp)\n dec %r12\n jnz 1b\n" restore \
            "\n"                                                                               \
            "pop %r12\n pop %rbx\n ret\n .if " #tables "\n .cfi_endproc\n .endif")

KERNEL(in_register, 0, "mov %rsp, %rbx", "", "mov %rbx, %rsp");
KERNEL(with_offset, 0, "lea -48(%rsp), %rbx", "", "lea 48(%rbx), %rsp");
KERNEL(in_slot, 0, "mov %rsp, %rax", "mov %rax, 8(%rsp)", "mov 8(%rsp), %rsp");
KERNEL(with_empty_tables, 1, "mov %rsp, %rbx", "", "mov %rbx, %rsp");
KERNEL(in_vector, 0, "movq %rsp, %xmm7", "", "movq %xmm7, %rbx\n xchg %rbx, %rsp");

static void do_nothing(void)
{
}

static void use_kernels(void)
{
    in_register(do_nothing);
    with_offset(do_nothing);
    with_empty_tables(do_nothing);
    in_register(tzset);
}

/* Here some instructions cannot be left, and the frame pointer is that of an outer frame. */
__attribute__((noinline)) static void use_obscure_kernels(void)
{
    in_slot(do_nothing);
    in_vector(do_nothing);
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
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
    } works[] = { { "libc", use_libc },       { "loader", load_and_unload },
                  { "gmp", use_gmp },         { "openblas", use_openblas },
                  { "kernels", use_kernels }, { "obscure", use_obscure_kernels },
                  { "clone", start_thread } };
    main_thread = gettid();
    if (count == 2 && strcmp(arguments[1], "openblas") == 0) {
        multiply = dlsym(dlopen("libopenblas.so.0", RTLD_NOW), "cblas_dgemm");
        use_openblas();
    }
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
