/* A thread's raw frames as they are copied at a sample, to be named later. The BPF program includes
 * this too, so it has nothing but these structures. ruby_copy_make() shows each step. */
#ifndef COMMON_RUBY_COPY_H
#define COMMON_RUBY_COPY_H

#include <stdint.h>

/* Addresses are the process's. */
struct ruby_plan {
    int64_t context_slot; /* these two as in struct ruby_target */
    uint64_t storage_module_id;
    uint64_t frame_bytes;
    uint64_t lock_holder; /* where a Ractor has the thread that holds its GVL; 0: unknown */
    uint64_t gc_flags;    /* the address of the collector's 32 bits of flags, or 0 */
    uint64_t gc_count;    /* the address of its 64-bit count, or 0 */
};

struct ruby_copied_frame {
    uint64_t iseq;   /* the control frame's */
    uint64_t pc;     /* the control frame's */
    uint64_t flags;  /* of its own environment; 0 when that cannot be read */
    uint64_t method; /* of its method's environment; for special variables, the entry they hold */
};

enum { RUBY_COPY_MAX_FRAMES = 2048 };

/* It is followed by a struct ruby_copied_frame for each control frame, from the top. Of a deeper
 * stack than fits, both ends are kept. */
struct ruby_copy {
    uint64_t tag; /* these two from the context */
    uint64_t thread;
    uint64_t lock_holder; /* the thread that its Ractor names, or 0 */
    uint64_t gc_count;
    uint32_t gc_flags;
    uint32_t gap; /* frames were left out before the one with this index; 0: none were */
};

#endif
