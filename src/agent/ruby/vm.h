/* The Ruby VM of this process, if it has one. Start here to build on it:
 *
 *     api.h      Ruby's C API, and ruby_symbol() for the rest of it
 *     names.h    a reader for common/ruby/methods.h, which gives the frame words of methods
 *     attach.c   the list of clients, which are told when the VM is ready
 *
 * stack_capture() needs none of this from its callers: it gives Ruby frames by itself. */
#ifndef AGENT_RUBY_VM_H
#define AGENT_RUBY_VM_H

#include "agent/ruby/api.h"
#include "agent/runtime/thread.h"
#include "common/ruby/methods.h"

/* A part of the agent that works with the VM. Both hooks are called with the
 * GVL held, outside the agent, and not again in the child of a fork. */
struct ruby_client {
    /* ruby_api may now be called. Under `chiri record -- ruby` this is before RubyGems, -r and the
     * script are loaded, and before the core methods that are written in Ruby exist. It is only
     * called while there is a session, or from ruby_vm_attach(); for a later session, ask
     * ruby_vm_is_ready() when it starts. */
    void (*ready)(void);
    /* The program's at_exit blocks have run, and the VM is about to be taken apart. */
    void (*ending)(void);
};

enum ruby_vm_state {
    RUBY_VM_ABSENT,
    RUBY_VM_STARTING,
    RUBY_VM_CHECKING,
    RUBY_VM_READY,
    RUBY_VM_ENDING,
    RUBY_VM_ENDED,
};

struct ruby_vm {
    _Atomic(enum ruby_vm_state) state;
    enum ruby_access access;
    const char *failed_check;
    uint32_t unknown; /* bits of enum ruby_unknown */
    struct ruby_target target;
    struct ruby_method_cache *cache;
    bool is_whole_module; /* and not part of some program that has Ruby linked into it */
    uintptr_t first_thread_pointer;
    uintptr_t first_ractor;
    size_t lock_holder; /* where a Ractor has the thread that holds its GVL; 0: unknown */
    size_t lock_queue;  /* from there to the list of those who wait for it; 0: unknown */
    struct ruby_job attach_job;
};

extern struct ruby_vm ruby_vm;

/* For memory that is known to be mapped, and to stay so. */
extern struct stack_window ruby_direct_memory;
/* It may be gone or protected, but nothing changes that now: this thread holds the GVL. */
extern struct stack_window ruby_probed_memory;
/* Another thread may take it away at any time, so the kernel makes the copy. */
extern struct stack_window ruby_copied_memory;

static inline bool ruby_vm_holds_address(uintptr_t address)
{
    return ruby_span_holds(ruby_vm.target.module, address);
}

static inline bool ruby_vm_is_ready(void)
{
    return ruby_vm.state == RUBY_VM_READY;
}

/* Whether its memory has the known layout, and so may be read by common/ruby. */
static inline bool ruby_vm_is_readable(void)
{
    enum ruby_vm_state state = ruby_vm.state;
    return (state == RUBY_VM_READY || state == RUBY_VM_ENDING) &&
           ruby_vm.access == RUBY_ACCESS_DIRECT;
}

/* Tells the spool of the VM, if it is new there. For a thread inside the agent. */
void ruby_vm_describe(struct thread *thread);

/* For a thread that reads the VM without being one of its own: keeps the VM from being freed until
 * ruby_vm_release(). False when it is not readable. Async-signal-safe. */
bool ruby_vm_hold(void);
void ruby_vm_release(void);

/* Waits until no such thread reads it. */
void ruby_vm_end(void);

bool ruby_vm_is_on_first_thread(void);
/* Asks a starting VM to attach at its next safe point. Async-signal-safe. */
void ruby_vm_attach_soon(void);
void ruby_vm_forget_holders(void);

#endif
