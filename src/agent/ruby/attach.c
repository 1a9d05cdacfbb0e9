#include "agent/ruby/attach.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/ruby/allocations/feature.h"
#include "agent/ruby/calls.h"
#include "agent/ruby/check.h"
#include "agent/ruby/deferred.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/loaded_elf.h"
#include "agent/runtime/stack.h"

enum { FRAMES_LOOKED_AT = 8 };

static const struct ruby_client *const clients[] = { &ruby_calls_client, &ruby_objects_client };

static const void *checker; /* the thread pointer of whoever set RUBY_VM_CHECKING */

/* The check lets go of the GVL, so other threads run in the middle of it. */
static bool is_checked_by_other(void)
{
    return ruby_vm.state == RUBY_VM_CHECKING && checker != __builtin_thread_pointer();
}

static void forget_check_in_child(void)
{
    if (is_checked_by_other())
        ruby_vm.state = RUBY_VM_STARTING;
}

static void choose_access(void)
{
    const char *wanted = getenv("CHIRI_RUBY_FRAMES");
    const struct ruby_layout *layout =
        ruby_layout_find(ruby_api.ruby_api_version[0], ruby_api.ruby_api_version[1]);
    if (wanted && strcmp(wanted, "api") == 0)
        ruby_vm.access = RUBY_ACCESS_API_ASKED_FOR;
    else if (!layout)
        ruby_vm.access = RUBY_ACCESS_API_UNKNOWN_VERSION;
    else if ((ruby_vm.failed_check = ruby_check_layout(layout)))
        ruby_vm.access = RUBY_ACCESS_API_CHECK_FAILED;
    else
        ruby_vm.access = RUBY_ACCESS_DIRECT;
}

static void notice_loaded_vm(void)
{
    void *function = ruby_vm.state == RUBY_VM_ABSENT ? ruby_symbol("ruby_native_thread_p") : NULL;
    if (function && ((int (*)(void))function)())
        ruby_vm_notice(function);
}

bool ruby_vm_attach(void)
{
    notice_loaded_vm();
    enum ruby_vm_state expected = RUBY_VM_STARTING;
    if (!atomic_compare_exchange_strong(&ruby_vm.state, &expected, RUBY_VM_CHECKING))
        return ruby_vm_is_ready();
    checker = __builtin_thread_pointer();
    struct thread *thread = thread_enter(); /* so the check counts as the profiler's own work */
    choose_access();
    if (thread)
        thread_leave(thread);
    if (ruby_vm.access != RUBY_ACCESS_DIRECT)
        ruby_deferred_prepare();
    ruby_vm.state = RUBY_VM_READY;
    stack_generation++;
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i]->ready();
    return true;
}

void ruby_vm_await_check(void)
{
    while (is_checked_by_other())
        ruby_api.rb_thread_wait_for((struct timeval){ .tv_usec = 1000 });
}

static bool is_running_ruby_code(void)
{
    ruby_value frames[FRAMES_LOOKED_AT];
    int lines[FRAMES_LOOKED_AT];
    int count = ruby_api.rb_profile_frames(0, FRAMES_LOOKED_AT, frames, lines);
    while (count > 0 && lines[count - 1] <= 0)
        count--;
    return count > 0;
}

/* Jobs also run while the VM is half set up, as in the middle of starting YJIT, where the check's
 * Ruby code would crash it. ruby_init() defines ARGV last. */
static void attach_if_initialized(void *unused)
{
    (void)unused;
    if (ruby_vm.state == RUBY_VM_STARTING && is_running_ruby_code() &&
        ruby_api.rb_const_defined(*ruby_api.rb_cObject, ruby_api.rb_intern("ARGV")))
        ruby_vm_attach();
}

static void after_exit_blocks(ruby_value unused)
{
    (void)unused;
    if (!ruby_vm_is_ready()) {
        ruby_vm.state = RUBY_VM_ENDED;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i]->ending();
    ruby_vm.state = RUBY_VM_ENDING;
}

static void before_vm_is_freed(void *vm)
{
    (void)vm;
    ruby_vm_end();
}

void ruby_vm_notice(const void *address)
{
    struct dl_find_object module;
    if (ruby_vm.state != RUBY_VM_ABSENT || _dl_find_object((void *)address, &module) != 0)
        return;
    loaded_elf_widen(&module);
    ruby_vm.target.module.start = (uintptr_t)module.dlfo_map_start;
    ruby_vm.target.module.size = (uintptr_t)module.dlfo_map_end - ruby_vm.target.module.start;
    if (!ruby_api_open(address) || !ruby_api_bind()) {
        ruby_vm.access = RUBY_ACCESS_NONE;
        ruby_vm.state = RUBY_VM_ENDED;
        return;
    }
    modules_note_permanent(address);                 /* ruby_api_open() holds it */
    const char *path = module.dlfo_link_map->l_name; /* empty for the executable */
    ruby_vm.is_whole_module = ruby_is_path_of_vm(*path ? path : program_invocation_name);
    ruby_vm.first_thread_pointer = (uintptr_t)__builtin_thread_pointer();
    ruby_api.rb_set_end_proc(after_exit_blocks, 0);
    ruby_api.ruby_vm_at_exit(before_vm_is_freed);
    pthread_atfork(NULL, NULL, forget_check_in_child);
    ruby_vm.attach_job.run = attach_if_initialized;
    ruby_job_prepare(&ruby_vm.attach_job);
    ruby_vm.state = RUBY_VM_STARTING;
}

void ruby_vm_outlive_exit_block(void)
{
    if (ruby_vm.state == RUBY_VM_ENDING) {
        ruby_api.rb_set_end_proc(after_exit_blocks, 0);
        ruby_vm.state = RUBY_VM_READY;
    }
}

void ruby_vm_start_session(bool is_forked)
{
    if (!is_forked && !session_is_from_start())
        notice_loaded_vm();
}
