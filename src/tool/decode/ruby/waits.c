#include "tool/decode/ruby/waits.h"

#include <string.h>

#include "common/spool/wall.h"

static const struct {
    const char *prefix;
    enum wait_kind kind;
} methods[] = {
    { "Kernel#sleep", WAIT_SLEEP },
    { "Kernel.sleep", WAIT_SLEEP },
    { "Thread.stop", WAIT_SLEEP },
    { "Thread::Mutex#lock", WAIT_LOCK },
    { "Thread::Mutex#synchronize", WAIT_LOCK },
    { "Monitor#enter", WAIT_LOCK },
    { "Monitor#synchronize", WAIT_LOCK },
    { "Thread#join", WAIT_PARKED },
    { "Thread#value", WAIT_PARKED },
    { "Thread::", WAIT_PARKED },
    { "Monitor#", WAIT_PARKED },
    { "Ractor", WAIT_PARKED },
    { "Process.wait", WAIT_CHILD },
    { "Process::Status.wait", WAIT_CHILD },
    { "Kernel#system", WAIT_CHILD },
    { "IO#", WAIT_IO },
    { "IO.", WAIT_IO },
    { "Kernel#select", WAIT_IO },
    { "Kernel#`", WAIT_IO },
    { "BasicSocket#", WAIT_IO },
    { "Socket", WAIT_IO },
    { "TCP", WAIT_IO },
    { "UNIX", WAIT_IO },
    { "UDP", WAIT_IO },
    { "Addrinfo.", WAIT_IO },
    { "OpenSSL::SSL::SSLSocket#", WAIT_IO },
};

static frame_word word_of_wait(enum wait_kind kind)
{
    return wait_frame_word((struct wait_frame){ kind });
}

frame_word ruby_waits_refine(const struct profile *profile, stack_id stack, frame_word word)
{
    if (word != word_of_wait(WAIT_PARKED) && word != word_of_wait(WAIT_IO) &&
        word != word_of_wait(WAIT_SLEEP))
        return word;
    while (stack && profile_leaf_function(profile, stack)->kind != FUNCTION_INTERPRETED)
        stack = profile->stacks.items[stack].parent;
    const char *method = profile_string(profile, profile_leaf_function(profile, stack)->name);
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strncmp(method, methods[i].prefix, strlen(methods[i].prefix)) == 0)
            return word_of_wait(methods[i].kind);
    }
    return word;
}
