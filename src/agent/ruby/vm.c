#include "agent/ruby/vm.h"

#include "agent/runtime/memory.h"
#include "agent/runtime/modules.h"
#include "common/base/system_call.h"

struct ruby_vm ruby_vm;

static _Atomic int holders;
static _Atomic uint32_t described_epoch;

static bool read_probed(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return memory_read(address, into, size);
}

static bool read_copied(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return memory_copy(address, into, size);
}

struct stack_window ruby_direct_memory = { .low = 1, .high = UINTPTR_MAX };
struct stack_window ruby_probed_memory = { .read_outside = read_probed };
struct stack_window ruby_copied_memory = { .read_outside = read_copied };

bool ruby_vm_is_on_first_thread(void)
{
    return (uintptr_t)__builtin_thread_pointer() == ruby_vm.first_thread_pointer;
}

void ruby_vm_attach_soon(void)
{
    if (ruby_vm_is_on_first_thread())
        ruby_job_trigger(&ruby_vm.attach_job);
}

void ruby_vm_end(void)
{
    ruby_vm.state = RUBY_VM_ENDED;
    while (holders > 0)
        SYSTEM_CALL(SYS_sched_yield);
}

void ruby_vm_forget_holders(void)
{
    holders = 0;
}

static void copy_text(char *into, size_t room, const char *text)
{
    if (text)
        memcpy(into, text, strnlen(text, room - 1));
}

void ruby_vm_describe(struct thread *thread)
{
    if (LIKELY(atomic_load_explicit(&described_epoch, memory_order_relaxed) == thread->epoch))
        return;
    struct ruby_vm_record record = {
        .in_vm = modules_frame(thread, ruby_vm.target.module.start),
        .access = ruby_vm.access,
        .unknown = ruby_vm.unknown,
    };
    copy_text(record.version, sizeof record.version, ruby_api.ruby_version);
    copy_text(record.failed_check, sizeof record.failed_check, ruby_vm.failed_check);
    if (writer_add(&thread->writer, RECORD_RUBY_VM, &record, sizeof record, NULL, 0))
        described_epoch = thread->epoch;
}

bool ruby_vm_hold(void)
{
    holders++;
    if (ruby_vm_is_readable())
        return true;
    holders--;
    return false;
}

void ruby_vm_release(void)
{
    holders--;
}
