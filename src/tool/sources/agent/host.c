#include "tool/sources/agent/host.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/command_line.h"
#include "common/spool/host.h"
#include "tool/process/proc.h"

bool host_is_present(void)
{
    return getenv(HOST_VARIABLE) != NULL;
}

static bool answer(int failure, const char *key, const char *text)
{
    struct host_answer message = { .failure = failure };
    text_copy(message.key, sizeof message.key, key ? key : "");
    text_copy(message.text, sizeof message.text, text);
    return send(STDIN_FILENO, &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

bool host_report_end(const struct error *error)
{
    return answer(!error ? 0 : error->is_usage ? EINVAL : EIO, NULL, error ? error->message : "");
}

static void describe_host(struct run *run)
{
    struct ucred host;
    struct buffer words = { 0 };
    if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &host, &(socklen_t){ sizeof host }) ==
            0 &&
        proc_read(host.pid, "cmdline", &words))
        command_line_from_proc(run->plan.command, buffer_string(&words), words.size);
    buffer_free(&words);
    run_save_plan(run);
}

static bool record(struct run *run, struct error *error)
{
    describe_host(run);
    if (!answer(0, run->key, run->folder))
        return error_set(error, "the program that started this recording has gone");
    for (char byte; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) > 0;)
        continue;
    return true;
}

static bool claims(const struct run *run)
{
    return !run->words && !run->pids.count && host_is_present();
}

const struct recorder host_source = { .claims = claims, .record = record };
