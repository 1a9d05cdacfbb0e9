/* Walks of this process's own stacks, against the C++ runtime's unwinder. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unwind.h>

#include "bare_code.h"
#include "own_process.h"
#include "support/unit.h"

#define APART __attribute__((noinline))
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

enum { ROOM = 2048, STACK_BYTES = 256 * 1024 };

static struct walked_frame frames[ROOM];
static struct walk walk;
static struct unwind_frame start;
static uintptr_t expected[ROOM];
static size_t expected_count;
static struct {
    size_t capacity;
    size_t step_limit;
    bool has_only_pc_and_sp;
} options;

static void reset(void)
{
    own_list_modules();
    options = (__typeof__(options)){ .capacity = ROOM, .step_limit = ROOM };
}

static void walk_from(const struct unwind_frame *frame)
{
    struct stack_window window = own_window(frame->sp);
    walk = (struct walk){ frames, options.capacity, options.step_limit };
    unwind_walk(&own_unwinder, &window, frame, &walk);
}

static _Unwind_Reason_Code note_expected(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    uintptr_t pc = _Unwind_GetIP(context);
    if (pc != 0)
        expected[expected_count++] = pc;
    return expected_count < ROOM ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The first walk fills the cache, and the second must find the same through it. */
APART static void take_stack(void)
{
    expected_count = 0;
    _Unwind_Backtrace(note_expected, NULL);
    unwind_frame_here(&start);
    if (options.has_only_pc_and_sp)
        start.known = 0;
    walk_from(&start);
    static struct walked_frame first[ROOM];
    size_t first_count = walk.count;
    memcpy(first, frames, sizeof first);
    walk_from(&start);
    assert_int_equal(walk.count, first_count);
    assert_true(memcmp(first, frames, walk.count * sizeof *frames) == 0);
}

static bool is_whole(void)
{
    return frames[walk.count - 1].word != frame_pseudo(PSEUDO_TRUNCATED);
}

/* A caller is recorded by the last byte of its call, and an interrupted frame by its pc. */
static bool frame_is(size_t index, uintptr_t pc)
{
    return pc - own_address(frames[index].word) <= 1;
}

static void assert_as_expected(void)
{
    assert_true(is_whole());
    assert_int_equal(walk.count, expected_count);
    for (size_t i = 1; i < walk.count; i++)
        assert_true(frame_is(i, expected[i]));
}

APART static void recurse(size_t depth, callback *function)
{
    if (depth > 0)
        recurse(depth - 1, function);
    else
        function();
    STAY();
}

static volatile size_t odd_size = 1000;

APART static void with_alloca(void)
{
    __asm__ volatile("" : : "r"(alloca(odd_size)) : "memory");
    recurse(2, take_stack);
    STAY();
}

/* GCC describes this frame on x86-64 by expressions. */
APART static void with_realigned_stack(void)
{
    _Alignas(128) char aligned[128];
    __asm__ volatile("" : : "r"(aligned), "r"(alloca(odd_size)) : "memory");
    with_alloca();
    STAY();
}

TEST(frames_of_changing_size_and_alignment_are_walked)
{
    reset();
    recurse(40, with_realigned_stack);
    assert_as_expected();
    assert_true(walk.count > 45);
    assert_int_equal(walk.steps, walk.count);
    assert_false(walk.has_generated);
}

static void take_stack_in_handler(int number)
{
    if (number == SIGUSR1)
        raise(SIGUSR2);
    else
        take_stack();
    STAY();
}

static void *map_stack(void)
{
    return mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void raise_first_signal(void)
{
    raise(SIGUSR1);
    STAY();
}

TEST(nested_signals_are_walked_across_an_alternate_stack)
{
    reset();
    char above[STACK_BYTES];
    void *places[] = { map_stack(), above };
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = take_stack_in_handler }, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){ .sa_handler = take_stack_in_handler, .sa_flags = SA_ONSTACK },
              NULL);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        stack_t old;
        sigaltstack(&(stack_t){ .ss_sp = places[i], .ss_size = STACK_BYTES }, &old);
        recurse(3, raise_first_signal);
        sigaltstack(&old, NULL);
        assert_as_expected();
    }
}

static void *run_thread(void *unused)
{
    take_stack();
    return unused;
}

TEST(a_thread_is_whole_at_clone)
{
    reset();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_thread, NULL), 0);
    pthread_join(thread, NULL);
    assert_as_expected();
}

static void run_coroutine(void)
{
    take_stack();
    STAY();
}

TEST(a_coroutine_is_whole_where_makecontext_starts_it)
{
    reset();
    static ucontext_t caller;
    static ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){ .ss_sp = map_stack(), .ss_size = STACK_BYTES };
    coroutine.uc_link = &caller;
    makecontext(&coroutine, run_coroutine, 0);
    swapcontext(&caller, &coroutine);
    assert_true(is_whole());
    assert_int_equal(walk.count, 3);
    assert_true(frame_is(2, expected[2]));
}

static bool was_whole_in_loader;

__attribute__((used)) static void run_from_loader(void)
{
    reset();
    take_stack();
    was_whole_in_loader = is_whole() && walk.count >= 4;
}

__attribute__((used, section(".preinit_array"))) static callback *const early = run_from_loader;

TEST(the_dynamic_loaders_entry_is_a_root)
{
    assert_true(was_whole_in_loader);
}

TEST(a_deep_stack_keeps_both_ends)
{
    for (size_t depth = 990; depth < 1010; depth++) {
        reset();
        options.capacity = 16;
        recurse(depth, with_alloca);
        assert_int_equal(walk.count, 16);
        assert_int_equal(walk.steps, expected_count);
        assert_int_equal(frames[8].word, frame_pseudo(PSEUDO_OMITTED));
        for (size_t i = 1; i < 8; i++) {
            assert_true(frame_is(i, expected[i]));
            assert_true(frame_is(16 - i, expected[expected_count - i]));
        }
    }
}

TEST(a_walk_that_runs_out_of_steps_says_so)
{
    reset();
    options.step_limit = 20;
    recurse(100, take_stack);
    assert_int_equal(walk.count, 21);
    assert_false(is_whole());
}

/* Its frame pointer is needed at once, before any callee has given it back. */
APART static void block_with_frame_pointer(void)
{
    volatile char room[200];
    room[0] = (char)(uintptr_t)__builtin_frame_address(0);
    take_stack();
    (void)room[0];
}

TEST(pc_and_sp_are_enough_to_start_from)
{
    reset();
    options.has_only_pc_and_sp = true;
    recurse(3, block_with_frame_pointer);
    assert_as_expected();
}

#if defined(__aarch64__)
static struct unwind_frame in_leaf = { .is_interrupted = true };

APART static void note_place_in_leaf(void)
{
    __asm__ volatile("adr %0, .\n mov %1, sp" : "=r"(in_leaf.pc), "=r"(in_leaf.sp));
}

APART static void block_in_leaf(void)
{
    note_place_in_leaf();
    take_stack();
    walk_from(&in_leaf);
    assert_true(is_whole());
    assert_int_equal(walk.count, expected_count);
    for (size_t i = 2; i < walk.count; i++)
        assert_true(frame_is(i, expected[i]));
}

TEST(a_leaf_function_is_left_without_the_link_register)
{
    reset();
    block_in_leaf();
    STAY();
}
#endif

/* The C++ runtime stops at such code, so the frames beyond it come from a walk without it. */
APART static void assert_walked_through(void (*bare)(callback *), const char *return_address)
{
    take_stack();
    size_t outer_count = walk.count - 2;
    frame_word caller = frames[2].word;
    bare(take_stack);
    assert_true(is_whole());
    assert_true(frame_is(1, (uintptr_t)return_address));
    assert_int_equal(walk.count, 3 + outer_count);
    assert_int_equal(frames[3].word, caller);
}

TEST(code_without_tables_is_walked_by_its_epilogue_or_its_frame_pointer)
{
    reset();
    assert_walked_through(bare_frameless, bare_frameless_return);
    assert_walked_through(bare_framed, bare_framed_return);
    STAY();
}

static char *generate(void (*original)(callback *), const char *end)
{
    char *copy = map_stack();
    memcpy(copy, (const void *)original, (uintptr_t)end - (uintptr_t)original);
    assert_int_equal(mprotect(copy, STACK_BYTES, PROT_READ | PROT_EXEC), 0);
    __builtin___clear_cache(copy, copy + STACK_BYTES);
    return copy;
}

TEST(an_interpreters_return_addresses_need_not_follow_calls)
{
    reset();
    take_stack();
    size_t plain_count = walk.count;
    ((void (*)(callback *))generate(bare_interpreter, bare_interpreter_end))(take_stack);
    assert_true(is_whole());
    assert_int_equal(walk.count, plain_count + 3);
}

#if defined(__x86_64__)
/* As in OpenSSL: the CFA stays in a scratch register across a call to a helper that spares it. */
void cfa_in_scratch(void);
__asm__(".pushsection .text\n"
        "cfa_in_scratch: .cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
        "and $-256, %rsp; call 1f; mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret; .cfi_endproc\n"
        "1: .cfi_startproc; int3; ret; .cfi_endproc\n"
        ".popsection");

TEST(a_cfa_in_a_scratch_register_is_followed)
{
    reset();
    sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = take_stack_in_handler }, NULL);
    cfa_in_scratch();
    assert_as_expected();
}
#endif

TEST(generated_code_is_walked_and_noted)
{
    reset();
    char *copy = generate(bare_frameless, bare_frameless_end);
    assert_walked_through((void (*)(callback *))copy,
                          copy + ((uintptr_t)bare_frameless_return - (uintptr_t)bare_frameless));
    assert_true(walk.has_generated);
    assert_int_equal(frame_kind_of(frames[1].word), FRAME_GENERATED);
}

TEST(code_that_gives_no_clue_truncates_the_stack)
{
    reset();
    bare_hopeless(take_stack);
    assert_int_equal(walk.count, 3);
    assert_true(frame_is(1, (uintptr_t)bare_hopeless_return));
    assert_false(is_whole());
}

/* Copies the stack, damages one word of the copy in each round, and walks that. */
APART READS_ANY_FRAME static void walk_damaged_copies(void)
{
    static uintptr_t copy[STACK_BYTES / sizeof(uintptr_t)];
    unwind_frame_here(&start);
    struct stack_window live = own_window(start.sp);
    size_t words = (live.high - live.low) / sizeof *copy;
    for (size_t i = 0; i < words; i++)
        copy[i] = window_word(&live, live.low + i * sizeof *copy);
    uint64_t seed = 1;
    size_t truncated = 0;
    for (size_t round = 0; round < 3000; round++) {
        uintptr_t *victim = &copy[random_below(&seed, words)];
        uintptr_t original = *victim;
        *victim = round % 2 ? random_below(&seed, UINT64_MAX)
                            : live.low + random_below(&seed, words) * sizeof *copy;
        struct stack_window window = { live.low, live.high, (uintptr_t)copy - live.low };
        walk = (struct walk){ frames, ROOM, ROOM };
        unwind_walk(&own_unwinder, &window, &start, &walk);
        assert_false(walk.has_generated);
        assert_true(walk.steps < 100);
        truncated += !is_whole();
        *victim = original;
    }
    assert_true(truncated > 0);
}

TEST(a_damaged_stack_is_truncated_and_its_garbage_is_no_frame)
{
    reset();
    recurse(30, walk_damaged_copies);
}

static volatile size_t samples;
static volatile size_t broken_samples;
static volatile uintptr_t busy_caller;

static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    unwind_frame_from_context(&start, context);
    walk_from(&start);
    bool has_caller = false;
    for (size_t i = 1; i < walk.count; i++)
        has_caller |= frame_is(i, busy_caller);
    broken_samples += !is_whole() || !has_caller || !frame_is(0, start.pc);
    samples++;
}

static void ask_the_time(void)
{
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
}

APART static void be_busy(void)
{
    busy_caller = (uintptr_t)__builtin_return_address(0);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
    while (samples < 500)
        bare_frameless(ask_the_time);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

TEST(samples_in_the_plt_the_vdso_and_bare_code_are_whole)
{
    reset();
    sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = take_sample, .sa_flags = SA_SIGINFO },
              NULL);
    be_busy();
    assert_int_equal(broken_samples, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_changing_size_and_alignment_are_walked),
        cmocka_unit_test(nested_signals_are_walked_across_an_alternate_stack),
        cmocka_unit_test(a_thread_is_whole_at_clone),
        cmocka_unit_test(a_coroutine_is_whole_where_makecontext_starts_it),
        cmocka_unit_test(the_dynamic_loaders_entry_is_a_root),
        cmocka_unit_test(a_deep_stack_keeps_both_ends),
        cmocka_unit_test(a_walk_that_runs_out_of_steps_says_so),
        cmocka_unit_test(pc_and_sp_are_enough_to_start_from),
#if defined(__aarch64__)
        cmocka_unit_test(a_leaf_function_is_left_without_the_link_register),
#endif
        cmocka_unit_test(code_without_tables_is_walked_by_its_epilogue_or_its_frame_pointer),
        cmocka_unit_test(an_interpreters_return_addresses_need_not_follow_calls),
#if defined(__x86_64__)
        cmocka_unit_test(a_cfa_in_a_scratch_register_is_followed),
#endif
        cmocka_unit_test(generated_code_is_walked_and_noted),
        cmocka_unit_test(code_that_gives_no_clue_truncates_the_stack),
        cmocka_unit_test(a_damaged_stack_is_truncated_and_its_garbage_is_no_frame),
        cmocka_unit_test(samples_in_the_plt_the_vdso_and_bare_code_are_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
