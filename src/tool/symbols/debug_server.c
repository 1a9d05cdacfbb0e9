#include "tool/symbols/debug_server.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/util/memory.h"

enum { DEFAULT_TIMEOUT_SECONDS = 5, SLOWEST_BYTES_PER_SECOND = 100000, POLL_MS = 100 };

/* From the client's process: its progress, and at last the file's path. */
struct report {
    int64_t bytes;
    char path[PIPE_BUF - sizeof(int64_t)];
};

/* Of libdebuginfod.so.1, so that building does not need its header. */
typedef struct debuginfod_client debuginfod_client;
debuginfod_client *debuginfod_begin(void);
void debuginfod_set_progressfn(debuginfod_client *client,
                               int (*report)(debuginfod_client *, long, long));
int debuginfod_find_debuginfo(debuginfod_client *client, const unsigned char *build_id, int size,
                              char **path);

static void (*listener)(const char *format, ...);
static const char *failure;
/* Time that slow look-ups have taken, and that downloaded bytes have not made up for. */
static int64_t delay_ns;
static int report_pipe[2];

void debug_server_report_to(void (*say)(const char *format, ...))
{
    listener = say;
}

const char *debug_server_failure(void)
{
    return failure;
}

static int report_progress(debuginfod_client *client, long done, long total)
{
    (void)client, (void)total;
    return write(report_pipe[1], &(struct report){ .bytes = done }, sizeof(struct report)) < 0;
}

#define LOAD(library, function) ((__typeof__(&(function)))dlsym(library, #function))

/* A process of its own can be ended at any point, in the resolver too. The library's own way to
 * cancel leaves the file marked as missing in its cache. It is loaded only here: with libcurl, that
 * takes longer than a short profile takes to finish. */
static _Noreturn void run_client(struct build_id build_id, const char *kind)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    __typeof__(&debuginfod_find_debuginfo) find =
        library ? dlsym(library, memory_format("debuginfod_find_%s", kind)) : NULL;
    debuginfod_client *client = find ? LOAD(library, debuginfod_begin)() : NULL;
    if (!client)
        _exit(ELIBACC);
    LOAD(library, debuginfod_set_progressfn)(client, report_progress);
    char *path = NULL;
    int result = find(client, build_id.bytes, (int)build_id.size, &path);
    if (result < 0)
        _exit(-result);
    struct report report = { 0 };
    strncpy(report.path, path, sizeof report.path - 1);
    _exit(write(report_pipe[1], &report, sizeof report) < 0);
}

static int64_t timeout_ns(void)
{
    const char *text = getenv("DEBUGINFOD_TIMEOUT");
    long seconds = text && *text ? strtol(text, NULL, 10) : DEFAULT_TIMEOUT_SECONDS;
    return (seconds > 0 ? LESSER(seconds, INT32_MAX) : INT32_MAX) * (int64_t)NS_PER_SECOND;
}

static void give_up(void)
{
    failure = "the servers of DEBUGINFOD_URLS were too slow, so some names and lines may be "
              "missing; set DEBUGINFOD_TIMEOUT to the seconds to wait, or unset DEBUGINFOD_URLS";
}

/* Until the client has ended, or `failure` is set. */
static char *wait_for_client(int signals, const char *kind, const char *name)
{
    const int64_t start_ns = clock_now_ns();
    const int64_t earlier_delay_ns = delay_ns;
    bool is_announced = false;
    struct report report = { 0 };
    for (int64_t last_ns = start_ns; !failure && !report.path[0];) {
        bool is_slow = last_ns - start_ns >= NS_PER_SECOND;
        if (listener && !is_announced && (is_slow || getenv("DEBUGINFOD_PROGRESS"))) {
            listener("waiting for the %s of %s from a debuginfod server (DEBUGINFOD_URLS); Ctrl-C "
                     "skips it",
                     kind, name);
            is_announced = true;
        }
        struct pollfd events[] = { { report_pipe[0], POLLIN }, { signals, POLLIN } };
        poll(events, COUNT_OF(events), POLL_MS);
        int64_t bytes_before = report.bytes;
        if (events[0].revents && read(report_pipe[0], &report, sizeof report) != sizeof report)
            break;
        int64_t now_ns = clock_now_ns();
        int64_t new_bytes = LESSER(GREATER(report.bytes - bytes_before, 0), INT32_MAX);
        delay_ns += now_ns - last_ns - new_bytes * (NS_PER_SECOND / SLOWEST_BYTES_PER_SECOND);
        delay_ns = GREATER(delay_ns, 0);
        last_ns = now_ns;
        if (events[1].revents)
            failure = "the look-up on the servers of DEBUGINFOD_URLS was skipped, so some names "
                      "and lines may be missing";
        else if (delay_ns > timeout_ns())
            give_up();
    }
    if (report.path[0])
        delay_ns = 0;
    else if (clock_now_ns() - start_ns < NS_PER_SECOND)
        delay_ns = earlier_delay_ns;
    return report.path[0] ? memory_copy_string(report.path) : NULL;
}

static char *ask_servers(int signals, struct build_id build_id, const char *kind, const char *name)
{
    if (pipe2(report_pipe, O_CLOEXEC) != 0)
        return NULL;
    pid_t client = fork();
    if (client == 0)
        run_client(build_id, kind);
    close(report_pipe[1]);
    char *path = NULL;
    if (client > 0) {
        path = wait_for_client(signals, kind, name);
        int status = 0;
        kill(client, SIGKILL);
        waitpid(client, &status, 0);
        if (WIFEXITED(status) && WEXITSTATUS(status) == ETIME)
            give_up();
        if (WIFEXITED(status) && WEXITSTATUS(status) == ELIBACC)
            failure =
                "DEBUGINFOD_URLS needs libdebuginfod, so some names and lines may be missing; "
                "install it, as with apt install libdebuginfod1, or unset DEBUGINFOD_URLS";
    }
    close(report_pipe[0]);
    return path;
}

/* Ctrl-C ends only the wait. SIGTERM ends it too, and then does what it would have done. */
static char *ask_until_interrupted(struct build_id build_id, const char *kind, const char *name)
{
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
    char *path = ask_servers(descriptor, build_id, kind, name);
    if (descriptor >= 0)
        close(descriptor);
    sigdelset(&signals, SIGTERM);
    sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
    sigprocmask(SIG_SETMASK, &before, NULL);
    return path;
}

/* The library cannot be told to look only in its cache. */
static char *find_in_cache(struct build_id build_id, const char *kind)
{
    static const struct {
        const char *variable;
        const char *folder;
    } places[] = { { "DEBUGINFOD_CACHE_PATH", "" },
                   { "HOME", "/.debuginfod_client_cache" },
                   { "XDG_CACHE_HOME", "/debuginfod_client" },
                   { "HOME", "/.cache/debuginfod_client" } };
    char *id = build_id_text(build_id);
    char *path = NULL;
    for (size_t i = 0; !path && i < COUNT_OF(places); i++) {
        const char *start = getenv(places[i].variable);
        path = start ? memory_format("%s%s/%s/%s", start, places[i].folder, id, kind) : NULL;
        if (path && access(path, R_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(id);
    return path;
}

char *debug_server_fetch(struct build_id build_id, const char *kind, const char *name)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")] || !build_id.size)
        return NULL;
    char *path = failure ? NULL : ask_until_interrupted(build_id, kind, name);
    return !path && failure ? find_in_cache(build_id, kind) : path;
}
