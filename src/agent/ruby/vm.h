/* The Ruby VM of this process, if it has one. Start here to build on it:
 *
 *     api.h      Ruby's C API, and ruby_symbol() for the rest of it
 *     methods.h  a frame word for a method, and for the frames on top of the Ruby stack
 *     objects.h  the names of classes and symbols, without allocating
 *
 * stack_capture() needs none of this from its callers: it gives Ruby frames by itself. */
#ifndef AGENT_RUBY_VM_H
#define AGENT_RUBY_VM_H

#include "agent/ruby/layout.h"
#include "agent/runtime/thread.h"
#include "common/spool/ruby.h"

/* A part of the agent that works with the VM. Both hooks may be NULL, and both are called with the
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

REGISTRY_DECLARE(chiri_ruby_clients, struct ruby_client);

enum ruby_vm_state {
    RUBY_VM_ABSENT,
    RUBY_VM_STARTING,
    RUBY_VM_CHECKING,
    RUBY_VM_READY,
    RUBY_VM_ENDING,
    RUBY_VM_ENDED,
};

struct ruby_span {
    uintptr_t start;
    size_t size;
};

struct ruby_vm {
    _Atomic(enum ruby_vm_state) state;
    enum ruby_access access;
    const char *failed_check;
    struct ruby_span module;
    bool is_whole_module; /* and not part of some program that has Ruby linked into it */
    uintptr_t first_thread_pointer;
    /* Two functions: vm_exec begins each run, and vm_exec_core interprets. */
    struct ruby_span exec;
    struct ruby_span interpreter;
};

extern struct ruby_vm ruby_vm;

static inline bool ruby_vm_holds_address(uintptr_t address)
{
    return address - ruby_vm.module.start < ruby_vm.module.size;
}

/* For code that Ruby has loaded, with the GVL held and outside the agent: finds the VM, checks it
 * and tells the clients, unless that has been done. Returns ruby_vm_is_ready(). */
bool ruby_vm_attach(void);

/* at_exit blocks that are older than a late-loaded agent run after the clients' `ending`. From one
 * of those, this makes the VM ready again until the block is over. */
void ruby_vm_outlive_exit_block(void);

static inline bool ruby_vm_is_ready(void)
{
    return ruby_vm.state == RUBY_VM_READY;
}

/* Whether its memory has the known layout, and so may be read as objects.h and methods.h do. */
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

/* For the rest of this folder. */

/* The module that holds `address` is a VM that is far enough along to take postponed jobs, and
 * the calling thread one of its own. */
void ruby_vm_notice(const void *address);
bool ruby_vm_is_on_first_thread(void);
/* Asks a starting VM to attach at its next safe point. Async-signal-safe. */
void ruby_vm_attach_soon(void);
void ruby_vm_start_session(bool is_forked);
void ruby_vm_forget_holders(void);

#endif
