/* What the BPF copier and the tool agree on. A sample is one record of the ring: a struct
 * copy_header, and then parts, each a struct copy_part and its bytes. */
#ifndef BPF_COPY_H
#define BPF_COPY_H

#include "common/base/compiler.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define COPY_IS_X86_64 1
#else
#define COPY_IS_X86_64 0
#endif

/* All the general registers, sp and pc, as perf's sample_regs_user names and orders them. */
#define COPY_REGISTER_MASK (COPY_IS_X86_64 ? UINT64_C(0xff01ff) : UINT64_C(0x1ffffffff))
enum { COPY_REGISTERS = COPY_IS_X86_64 ? 17 : 33, COPY_REGISTER_SP = COPY_IS_X86_64 ? 7 : 31 };

/* Names what exec loaded, so it is the same in a process and in its forks. The addresses are those
 * of /proc/PID/stat, and without ASLR they may be another program's too. */
struct copy_image {
    uint64_t start_code;
    uint64_t start_stack;
    uint64_t random; /* the first word at AT_RANDOM, or 0 when that cannot be read */
};

struct copy_header {
    uint64_t time_ns;
    uint64_t period;
    uint64_t event; /* PERF_EVENT_IOC_ID of the event, or of the one that it was inherited from */
    uint32_t pid;   /* these two in the tool's namespace */
    uint32_t tid;
    uint32_t processor;
    uint8_t is_in_kernel;
    uint8_t has_registers; /* a 32-bit program has none */
    uint16_t languages;    /* of the image's copy_plans */
    uint64_t thread_pointer;
    struct copy_image image;
    uint64_t registers[COPY_REGISTERS]; /* the user's */
};

/* Of a first thread's stack that is too deep to copy, this much at its root is copied too. */
enum { COPY_ROOT_BYTES = 8 * 1024 };

/* As tool/process/interpreter.h has them. */
enum { COPY_RUBY, COPY_PYTHON, COPY_LANGUAGES };
enum { COPY_PLAN_WORDS = 32 };

/* What the interpreters' copiers must know of an image: for each, a structure of its own. */
struct copy_plans {
    uint64_t languages; /* a bit for each that has a plan */
    uint64_t words[COPY_LANGUAGES][COPY_PLAN_WORDS];
};

enum copy_kind {
    COPY_MEMORY, /* the process's, from `address` on */
    COPY_ROOT,   /* the same, for the root of a deep stack */
    COPY_CHAIN,  /* as PERF_SAMPLE_CALLCHAIN has it, without the count */
    COPY_FRAMES, /* plus the language: what its copier took. These parts are aligned to 8 */
};

struct copy_part {
    uint32_t kind;
    uint32_t size;
    uint64_t address;
};

/* A uprobe's program runs for every call of all the process's threads, so it has to be told which
 * to take. It passes over the thread's first, which the breakpoint that it replaces has had. */
struct copy_probe {
    uint64_t event;
    uint64_t interval;
    uint64_t tid; /* 0 once it has been stopped */
};

enum { COPY_PROBES = 8 };

/* The words of an array that both sides use. */
enum copy_word {
    COPY_WORD_LOSSES,    /* the samples that have found the ring full */
    COPY_WORD_IS_PROMPT, /* not 0: a sample wakes a reader that has caught up */
    COPY_WORD_CALLS,     /* for each uprobe */
    COPY_WORD_COUNT = COPY_WORD_CALLS + COPY_PROBES
};

/* Set before the program is loaded. */
struct copy_options {
    uint64_t wakeup_bytes;  /* with less than this in the ring, the reader is left to its timer */
    uint32_t pid_namespace; /* the inode of the tool's */
    uint16_t wants_kernel_chain;
    uint16_t processors;
};

#endif
