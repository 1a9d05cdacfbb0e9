/* Fills in a Ruby VM's target from outside. It needs only symbols that every Ruby exports for its
 * extensions, and checks each finding against something else that it knows. */
#ifndef TOOL_PROCESS_RUBY_DISCOVERY_H
#define TOOL_PROCESS_RUBY_DISCOVERY_H

#include "common/ruby/frames.h"
#include "common/spool/ruby.h"
#include "tool/process/interpreter.h"

/* Addresses in the process of what the VM's file exports, or 0. */
struct ruby_exports {
    uintptr_t gc_count;
    uintptr_t during_gc;
    uintptr_t shape_by_id;
    uintptr_t exec;
    uintptr_t zjit_entry;
    /* Modules with singleton methods. A program that embeds Ruby may have taken over a variable. */
    uintptr_t kernel;
    uintptr_t math;
    uintptr_t late_classes[2]; /* made when all that is searched for is in place */
};

/* A search may fail by chance, since the VM is running. */
enum { RUBY_DISCOVERY_TRIES = 8 };

/* Plain values, so a fork takes a copy. */
struct ruby_discovery {
    const struct elf_file *elf;
    uintptr_t bias;
    char version[sizeof((struct ruby_vm_record){ 0 }).version];
    bool is_known_version;
    bool is_whole_module; /* and not part of some program that has Ruby linked into it */
    struct ruby_exports exports;
    struct ruby_span data;
    size_t storage_bytes;

    const char *missing; /* what the last search did not find, or NULL */
    uint32_t failures;   /* of searches in a VM that has started */
    struct ruby_target target;
    struct ruby_plan plan;
    uint32_t during_gc_mask;
    size_t lock_queue; /* as an offset in a Ractor; 0: unknown */
};

bool ruby_discovery_is_in_file(const struct elf_file *elf);

/* Learns what the file tells. */
void ruby_discovery_open(struct ruby_discovery *found, const struct mapping *code);

/* Learns the rest from the running VM. False if that has not come far enough in its start, or the
 * thread is not one of Ruby's. */
bool ruby_discovery_search(struct ruby_discovery *found, struct stack_window *memory,
                           uintptr_t thread_pointer);

/* Finds vm_exec and vm_exec_core, for which it takes a frame of Ruby code. */
void ruby_discovery_find_exec(struct ruby_discovery *found, const struct interpreter_access *access,
                              const struct ruby_frames *frames);

#endif
