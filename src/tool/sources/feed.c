#include "tool/sources/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/decode/folder.h"
#include "tool/decode/recorded_process.h"
#include "tool/sources/follow.h"
#include "tool/sources/record.h"
#include "tool/store/store.h"

enum { SHOWN_OUTPUT_BYTES = 1 << 20, STATUS_FAILED = 1, STATUS_USAGE = 2 };

struct message_head {
    uint32_t size;
    uint32_t is_error; /* a struct error follows, and otherwise a window */
};

static void send_all(int socket, const void *bytes, size_t size)
{
    for (ssize_t sent = 0; size > 0 && sent >= 0; size -= sent, bytes = (const char *)bytes + sent)
        sent = TEMP_FAILURE_RETRY(send(socket, bytes, size, MSG_NOSIGNAL));
}

static void send_message(int socket, bool is_error, const void *bytes, size_t size)
{
    send_all(socket, &(struct message_head){ (uint32_t)size, is_error },
             sizeof(struct message_head));
    send_all(socket, bytes, size);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A source hears these while it measures. Before and after, they must not end the child, which
 * would leave the recording's folder behind. The program gets the default actions back by exec. */
static void catch_ending_signals(void)
{
    static const int numbers[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (signal(numbers[i], do_nothing) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    }
}

static void send_window(void *socket, const struct profile *window, const char *path)
{
    (void)path;
    struct buffer bytes = { 0 };
    store_encode(window, &bytes);
    send_message(*(const int *)socket, false, bytes.bytes, bytes.size);
    buffer_free(&bytes);
}

static char *find_recording(const struct run *run, uint32_t needed_meters)
{
    struct error ignored;
    struct recording recording;
    char *folder =
        run->pids.count == 1 ? recorded_process_folder(run->pids.items[0], &ignored) : NULL;
    if (folder && folder_read_recording(folder, &recording, &ignored) && !recording.is_paused) {
        uint32_t meters = recording.settings.meters;
        meters |= meters & METER_BIT(METER_WALL) ? METER_BIT(METER_CPU) : 0;
        if (!(needed_meters & ~meters))
            return folder;
    }
    free(folder);
    return NULL;
}

static void leave_terminal(int output)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (isatty(stream))
            dup2(stream == STDIN_FILENO ? nothing : output, stream);
    }
    close(nothing);
}

static _Noreturn void run_child(struct run *run, uint32_t needed_meters, int socket, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(STATUS_FAILED);
    catch_ending_signals();
    run->windows = (struct window_options){ .on_window = send_window,
                                            .context = &socket,
                                            .writes_no_files = true };
    struct error error = { 0 };
    char *folder = find_recording(run, needed_meters);
    bool is_recorded = folder ? follow_recording(run, folder, run->pids.items[0], &error)
                              : run_record(run, &error);
    if (!is_recorded)
        send_message(socket, true, &error, sizeof error);
    int failed = error.is_usage ? STATUS_USAGE : STATUS_FAILED;
    _exit(run->status > 0 ? run->status : is_recorded ? 0 : failed);
}

static int open_output(void)
{
    FILE *file = tmpfile();
    int output = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    if (file)
        fclose(file);
    fcntl(output, F_SETFL, O_APPEND);
    return output;
}

bool feed_start(struct feed *feed, struct run *run, uint32_t needed_meters, bool takes_terminal,
                struct error *error)
{
    *feed = (struct feed){ .output = takes_terminal ? open_output() : -1 };
    if (takes_terminal && feed->output < 0)
        return error_set(error, "cannot make a file in /tmp for the program's output: %s",
                         strerror(errno));
    int ends[2];
    pid_t parent = getpid();
    fflush(NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (feed->pid = fork()) < 0)
        return error_set(error, "cannot start the recording: %s", strerror(errno));
    if (feed->pid == 0) {
        close(ends[0]);
        if (takes_terminal)
            leave_terminal(feed->output);
        run_child(run, needed_meters, ends[1], parent);
    }
    /* If it were ignored, the kernel would discard the child's status. */
    signal(SIGCHLD, SIG_DFL);
    close(ends[1]);
    feed->socket = ends[0];
    return true;
}

static bool receive_all(int socket, void *into, size_t size)
{
    for (ssize_t count; size > 0; size -= count, into = (char *)into + count) {
        if ((count = TEMP_FAILURE_RETRY(read(socket, into, size))) <= 0)
            return false;
    }
    return true;
}

bool feed_next(struct feed *feed, struct buffer *window)
{
    struct message_head head;
    if (!receive_all(feed->socket, &head, sizeof head))
        return false;
    if (head.is_error) {
        receive_all(feed->socket, &feed->error, sizeof feed->error);
        return false;
    }
    if (!receive_all(feed->socket, buffer_reserve(window, head.size), head.size))
        return false;
    buffer_resize(window, window->size + head.size);
    return true;
}

static void show_output(int output)
{
    off_t end = lseek(output, 0, SEEK_END);
    char bytes[4096];
    off_t offset = GREATER(end - SHOWN_OUTPUT_BYTES, 0);
    for (ssize_t count; offset < end && (count = pread(output, bytes, sizeof bytes, offset)) > 0;
         offset += count)
        fwrite(bytes, 1, count, stderr);
    close(output);
}

int feed_finish(struct feed *feed, struct error *error)
{
    int status = 0;
    close(feed->socket);
    TEMP_FAILURE_RETRY(waitpid(feed->pid, &status, 0));
    if (feed->output >= 0)
        show_output(feed->output);
    *error = feed->error;
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    error_set(error, "the recording ended early: %s", strsignal(number));
    return STATUS_SIGNAL_BASE + number;
}
