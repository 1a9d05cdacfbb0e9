#include <errno.h>

#include "agent/api/failure.h"
#include "agent/ruby/attach.h"
#include "chiri/chiri.h"

int chiri_attach_ruby(void)
{
    int saved_errno = errno;
    ruby_vm_await_check();
    ruby_vm_outlive_exit_block();
    bool is_attached = ruby_vm_attach();
    errno = saved_errno;
    return is_attached ? 0
                       : failure_set(ENOTSUP, "chiri finds no Ruby VM that it can follow; call "
                                              "from a thread of CRuby 3.1 or later");
}
