#include <errno.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/cli/input.h"
#include "tool/cli/screen.h"
#include "tool/cli/top_screen.h"
#include "tool/model/facts.h"
#include "tool/sources/feed.h"
#include "tool/views/top.h"

enum {
    HIGHEST_RATE_HZ = 20000,
    LONGEST_SECONDS = 1000000000,
    SPAN_SECONDS = 5,
    MOST_WARNINGS = 8,
    PATIENT_WINDOWS = 3,
};

#define REFRESH_NS NS_PER_SECOND

static const struct option_spec options[] = {
    { "pid", 'p', "PID[,PID]", "Show running processes and their descendants; may be repeated" },
    { "duration", 'd', "SECONDS",
      "Stop after this long. A COMMAND then gets SIGTERM; a PID runs on" },
    { "mode", 'm', "MODE", "What to measure: cpu (the default), wall, heap or objects",
      "cpu wall heap objects" },
    { "frequency", 'F', "HZ", "Samples a second, for each thread (default 1000)" },
    { "sort", 0, "COLUMN", "Order the rows by self (the default) or total", "self total" },
    { "output", 'o', "FILE", "Where the key w saves (default " DEFAULT_PROFILE_PATH ")" },
    { 0 },
};

struct top {
    struct run run;
    struct feed feed;
    struct recent_windows recent;
    struct top_screen view;
    bool chooses_metric;
    bool is_plain;
    int keyboard; /* -1 unless the screen is open */
    int signals;
    int64_t unshown_ns;
    bool has_quit; /* and so has asked the recording to end */
    int windows_after_quit;
    VECTOR(char *) warnings;
    struct error error;
};

static bool read_run(const struct arguments *arguments, struct run *run, struct error *error)
{
    run->settings = recording_default_settings();
    run->settings.window_ns = REFRESH_NS;
    run->output = DEFAULT_PROFILE_PATH ".top";
    run->words = arguments->operands.count ? arguments->operands.items : NULL;
    run->say = command_say;
    int64_t rate_hz = NS_PER_SECOND / run->settings.period_ns;
    double seconds = 0;
    if (!mode_parse(arguments_text(arguments, "mode", "cpu"), &run->settings, error) ||
        !arguments_integer(arguments, "frequency", 1, HIGHEST_RATE_HZ, &rate_hz, error) ||
        !arguments_real(arguments, "duration", 0.001, LONGEST_SECONDS, &seconds, error) ||
        !arguments_pids(arguments, &run->pids, error))
        return false;
    run->settings.period_ns = NS_PER_SECOND / rate_hz;
    run->duration_ns = llround(seconds * NS_PER_SECOND);
    if (run->settings.meters & (METER_BIT(METER_CALLS) | METER_BIT(METER_INSTRUCTIONS)))
        return error_set_usage(error,
                               "top is for the modes that sample: cpu, wall, heap and objects");
    if (run->words && run->pids.count)
        return error_set_usage(error, "give either a command or -p PID, not both");
    return run->words || run->pids.count ||
           error_set_usage(error, "top needs a process or a command, as in: chiri top -p 1234");
}

static bool read_view(const struct arguments *arguments, struct top *top, struct error *error)
{
    const char *order = arguments_text(arguments, "sort", "self");
    top->view = (struct top_screen){
        .recent = &top->recent,
        .order = strcmp(order, "total") == 0 ? RANK_BY_TOTAL : RANK_BY_SELF,
        .span_ns = SPAN_SECONDS * NS_PER_SECOND,
        .output = arguments_text(arguments, "output", DEFAULT_PROFILE_PATH),
    };
    if (top->view.order == RANK_BY_SELF && strcmp(order, "self") != 0)
        return error_set_usage(error, "--sort takes self or total, not \"%s\"", order);
    return input_selection(arguments, FRAMES_MIXED, &top->view.selection, error);
}

static void close_screen(struct top *top)
{
    screen_close();
    top->keyboard = -1;
}

static void quit(struct top *top)
{
    close_screen(top);
    /* Before its first window the recording may not be listening yet. */
    if (!top->has_quit && top->recent.windows.count > 0)
        kill(top->feed.pid, SIGTERM);
    top->has_quit = true;
}

static void keep_warnings(struct top *top, const struct profile *window)
{
    VECTOR_EACH(&window->notes, note) {
        const char *text = profile_string(window, note->text);
        bool is_new = note->level == NOTE_WARNING && top->warnings.count < MOST_WARNINGS;
        VECTOR_EACH(&top->warnings, known)
            is_new &= strcmp(*known, text) != 0;
        if (is_new)
            VECTOR_PUSH(&top->warnings, memory_copy_string(text));
        if (is_new && top->is_plain)
            command_say("%s", text);
    }
}

static void refresh(struct top *top)
{
    top->unshown_ns = 0;
    if (top->has_quit || (!top->is_plain && top->keyboard < 0))
        return;
    if (!top_screen_update(&top->view, &top->error)) {
        quit(top);
    } else if (top->is_plain) {
        struct terminal terminal = terminal_of(stdout);
        top_print_plain(&terminal, top->view.shown, top->view.order);
        if (fflush(stdout) == 0 && !ferror(stdout))
            return;
        /* A reader such as head has simply seen enough. */
        if (errno != EPIPE)
            error_set(&top->error, "cannot write to standard output: %s", strerror(errno));
        clearerr(stdout);
        quit(top);
    } else {
        top_screen_draw(&top->view);
    }
}

/* A recording that is followed has its own modes, and its own first metric. */
static void choose_metric(struct top *top, const struct profile *window)
{
    const char *name = mode_of_meter(top->run.settings.first_meter)->metrics[0].name;
    if (top->chooses_metric)
        top->view.selection.metric = profile_find_metric(window, name) >= 0 ? name : NULL;
}

/* False once the recording has ended. */
static bool take_window(struct top *top)
{
    struct buffer file = { 0 };
    if (!feed_next(&top->feed, &file)) {
        buffer_free(&file);
        if (top->unshown_ns > 0)
            refresh(top);
        return false;
    }
    if (top->has_quit && top->recent.windows.count == 0)
        kill(top->feed.pid, SIGTERM);
    if (top->has_quit && ++top->windows_after_quit == PATIENT_WINDOWS && top->run.words)
        command_say("waiting for the program to end; it has been sent SIGTERM");
    const struct profile *window = recent_windows_add(&top->recent, file, &top->error);
    if (!window) {
        quit(top);
        return true;
    }
    choose_metric(top, window);
    keep_warnings(top, window);
    top->unshown_ns += facts_number(window, FACT_WALL, 0);
    if (top->unshown_ns >= REFRESH_NS * 3 / 4)
        refresh(top);
    return true;
}

static bool is_harmless(uint32_t number)
{
    return number == SIGCHLD || number == SIGURG || number == SIGPIPE || number == SIGXFSZ;
}

/* The program gets the signals that `record` would pass on, and the screen lasts for as long as the
 * recording. But whoever interrupts wants the terminal back. */
static void take_signal(struct top *top, const struct signalfd_siginfo *signal)
{
    uint32_t number = signal->ssi_signo;
    bool is_stop = number == SIGTSTP;
    if (is_stop || number == SIGWINCH || number == SIGCONT) {
        if (is_stop) {
            screen_suspend();
            relay_stop(SIGTSTP);
        }
        if (top->keyboard >= 0) {
            screen_reset();
            top_screen_draw(&top->view);
        }
    } else if (!is_harmless(number) && !top->run.words) {
        quit(top);
    } else if (!is_harmless(number)) {
        if (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP)
            close_screen(top);
        if (!relay_is_from_terminal(signal))
            kill(top->feed.pid, (int)number);
    }
}

static void take_keys(struct top *top, short events)
{
    bool goes_on = !(events & (POLLHUP | POLLERR | POLLNVAL));
    for (int key; goes_on && (key = screen_read_key()) != SCREEN_NO_KEY;)
        goes_on = top_screen_press(&top->view, key);
    if (goes_on)
        top_screen_draw(&top->view);
    else
        quit(top);
}

/* In the background, using the terminal is to stop chiri as it does any program. */
static int open_signals(void)
{
    static const int left_alone[] = { SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < COUNT_OF(left_alone); i++)
        sigdelset(&signals, left_alone[i]);
    /* What was ignored, as under nohup, stays so. */
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigdelset(&signals, number);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void show_until_end(struct top *top)
{
    top->signals = open_signals();
    top->keyboard = top->is_plain ? -1 : screen_open();
    top->is_plain = top->keyboard < 0;
    if (!top->is_plain)
        top_screen_draw(&top->view);
    for (bool goes_on = true; goes_on;) {
        struct pollfd sources[] = { { .fd = top->signals, .events = POLLIN },
                                    { .fd = top->keyboard, .events = POLLIN },
                                    { .fd = top->feed.socket, .events = POLLIN } };
        poll(sources, COUNT_OF(sources), -1);
        for (struct signalfd_siginfo signal; read(top->signals, &signal, sizeof signal) > 0;)
            take_signal(top, &signal);
        if (sources[1].revents && top->keyboard >= 0)
            take_keys(top, sources[1].revents);
        if (sources[2].revents)
            goes_on = take_window(top);
    }
    close_screen(top);
    close(top->signals);
}

/* The screen has gone, and with it the last table. */
static void leave_last_table(struct top *top)
{
    struct terminal terminal = terminal_of(stdout);
    top->view.is_paused = false;
    if (!top->has_quit && top_screen_update(&top->view, &top->error) && top->view.shown)
        top_print_plain(&terminal, top->view.shown, top->view.order);
    fflush(stdout);
    VECTOR_EACH(&top->warnings, warning)
        command_say("%s", *warning);
}

static int run_top(struct top *top, uint32_t needed_meters, struct error *error)
{
    top->is_plain = !screen_is_possible();
    int64_t start_ns = clock_now_ns();
    if (!feed_start(&top->feed, &top->run, needed_meters, !top->is_plain, error))
        return EXIT_FAILED;
    show_until_end(top);
    int status = feed_finish(&top->feed, error);
    if (!top->is_plain)
        leave_last_table(top);
    if (top->error.message[0] && !error->message[0]) {
        *error = top->error;
        return command_failed(error);
    }
    bool is_due = top->run.duration_ns && clock_now_ns() - start_ns >= top->run.duration_ns;
    bool was_ended =
        status == STATUS_SIGNAL_BASE + SIGTERM || status == STATUS_SIGNAL_BASE + SIGKILL;
    return (top->has_quit || is_due) && was_ended && !error->message[0] ? EXIT_OK : status;
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    struct top top = { .run.status = -1, .chooses_metric = !arguments_has(arguments, "metric") };
    int status = EXIT_USAGE;
    if (read_run(arguments, &top.run, error) && read_view(arguments, &top, error))
        status =
            run_top(&top, arguments_has(arguments, "mode") ? top.run.settings.meters : 0, error);
    VECTOR_EACH(&top.warnings, warning)
        free(*warning);
    VECTOR_FREE(&top.warnings);
    VECTOR_FREE(&top.view.selection.filters);
    top_screen_free(&top.view);
    recent_windows_free(&top.recent);
    VECTOR_FREE(&top.run.pids);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the hottest functions and lines, live",
    .usage = "[OPTIONS] (-p PID[,PID...] | -- COMMAND...)",
    .description =
        "Shows what ran in the last 5 seconds, anew each second. Keys: s sorts by self or total; / "
        "filters the rows; f switches frames; b changes what a row is; c or Enter shows the "
        "callers "
        "of the row under the cursor; p pauses; + and - change the seconds; w saves all that it "
        "has; "
        "q quits, and ends a COMMAND. When the output is no terminal, it prints plain tables. A "
        "process that chiri is recording already is read from that recording, with no privileges.",
    .options = { options, selection_options },
    .examples = "chiri top -p 1234\n"
                "chiri top -- ruby app.rb\n"
                "chiri top -d 10 -p 1234 > top.txt",
    .runs_program = true,
    .run = run_command,
};
