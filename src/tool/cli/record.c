#include <math.h>
#include <string.h>

#include "tool/cli/arguments.h"
#include "tool/cli/progress.h"
#include "tool/cli/push.h"
#include "tool/model/facts.h"
#include "tool/sources/agent/host.h"
#include "tool/sources/calls/source.h"
#include "tool/sources/record.h"
#include "tool/util/units.h"
#include "tool/views/summary.h"

enum { HIGHEST_RATE_HZ = 20000, LONGEST_SECONDS = 1000000000, WINDOW_RATE_HZ = 99 };

#define DEFAULT_WINDOW_FOLDER "profiles"
#define DEFAULT_KEEP "1GB"

/* In the order of enum sample_source and enum call_clock. */
#define SOURCES "auto perf timer kernel"
#define CLOCKS "wall process thread cycles"

static const struct option_spec options[] = {
    { "mode", 'm', "MODE[,MODE]",
      "What to measure: cpu (the default), wall, heap, objects, calls or instructions",
      "cpu wall heap objects calls instructions" },
    { "frequency", 'F', "HZ",
      "Samples a second, for each thread (default 1000, and 99 with --every)" },
    { "output", 'o', "FILE",
      "Where the profile goes (default " DEFAULT_PROFILE_PATH
      "); the file that it replaces is kept as FILE.old. With --every, a folder "
      "(default " DEFAULT_WINDOW_FOLDER ")" },
    { "duration", 'd', "SECONDS",
      "Stop after this long. A COMMAND then gets SIGTERM, and SIGKILL 5 seconds later; a PID runs "
      "on" },
    { "pid", 'p', "PID[,PID]",
      "Attach to running processes and their descendants, until those named end, -d or Ctrl-C; may "
      "be repeated" },
    { "no-children", 0, NULL, "With -p: leave out the descendants that are running already" },
    { "event", 'e', "EVENT",
      "Sample on page-faults, context-switches, cycles, instructions, cache-misses or "
      "branch-misses; or count the calls of up to four native functions, each as call:FUNCTION",
      "page-faults context-switches cycles instructions cache-misses branch-misses call:" },
    { "every", 0, "SECONDS", "Save a window of the recording this often, each as a file" },
    { "keep", 0, "SIZE",
      "With --every: remove the oldest windows beyond this size, such as 500MB "
      "(default " DEFAULT_KEEP ")" },
    { "quiet", 'q', NULL, "Print nothing but errors" },
    { "exact", 0, NULL, "With heap or objects: count every allocation, not a sample of them" },
    { "interval", 0, "N",
      "With heap, objects or -e: the bytes, objects or events between samples" },
    { "source", 0, "SOURCE",
      "auto, perf or timer (the agent's clock), or kernel (perf events from outside)", SOURCES },
    { "clock", 0, "CLOCK", "With calls: wall (the default), process, thread or cycles", CLOCKS },
    { "embed-source", 0, NULL, "Store the source files in the profile" },
    { 0 },
};

/* Sets `position` to the place of the option's value among `choices`, if it was given. */
static bool read_choice(const struct arguments *arguments, const char *name, const char *choices,
                        uint32_t *position, struct error *error)
{
    const char *value = arguments_text(arguments, name, NULL);
    if (!value)
        return true;
    *position = 0;
    for (const char *choice = choices; *choice; ++*position) {
        size_t length = strcspn(choice, " ");
        if (strlen(value) == length && strncmp(value, choice, length) == 0)
            return true;
        choice += length + (choice[length] != '\0');
    }
    return error_set_usage(error, "--%s takes one of %s, not \"%s\"", name, choices, value);
}

static bool check_modes(const struct arguments *arguments, uint32_t meters, struct error *error)
{
    if (arguments_has(arguments, "clock") && !(meters & METER_BIT(METER_CALLS)))
        return error_set_usage(
            error, "--clock is for -m calls; for elapsed time by sampling, use -m wall");
    if (arguments_has(arguments, "exact") &&
        !(meters & ~(METER_BIT(METER_CPU) | METER_BIT(METER_WALL))))
        return error_set_usage(
            error,
            "--exact is for -m heap and -m objects; for exact counts of calls, use -m calls");
    return true;
}

static bool read_windows(const struct arguments *arguments, struct recording_settings *settings,
                         struct error *error)
{
    double seconds = 0;
    if (!arguments_real(arguments, "every", 0.01, LONGEST_SECONDS, &seconds, error))
        return false;
    settings->window_ns = llround(seconds * NS_PER_SECOND);
    if (!settings->window_ns)
        return !arguments_has(arguments, "keep") ||
               error_set_usage(error, "--keep caps a folder of windows; give --every SECONDS too");
    if (settings->meters & (METER_BIT(METER_CALLS) | METER_BIT(METER_INSTRUCTIONS)))
        return error_set_usage(error, "--every is for the modes that sample: cpu, wall, heap and "
                                      "objects; -m calls and -m instructions trace a whole run");
    const char *keep = arguments_text(arguments, "keep", DEFAULT_KEEP);
    return units_parse_bytes(keep, &settings->keep_bytes) ||
           error_set_usage(error, "--keep takes a size, such as 500MB or 2GiB, not \"%s\"", keep);
}

static bool read_settings(const struct arguments *arguments, struct recording_settings *settings,
                          struct error *error)
{
    *settings = recording_default_settings();
    int64_t rate_hz =
        arguments_has(arguments, "every") ? WINDOW_RATE_HZ : NS_PER_SECOND / settings->period_ns;
    settings->is_exact = arguments_has(arguments, "exact");
    settings->embeds_source = arguments_has(arguments, "embed-source");
    if (!mode_parse(arguments_text(arguments, "mode", "cpu"), settings, error) ||
        !arguments_integer(arguments, "frequency", 1, HIGHEST_RATE_HZ, &rate_hz, error) ||
        !arguments_integer(arguments, "interval", 1, INT32_MAX, &settings->interval, error) ||
        !read_choice(arguments, "source", SOURCES, &settings->source, error) ||
        !read_choice(arguments, "clock", CLOCKS, &settings->call_clock, error))
        return false;
    settings->period_ns = NS_PER_SECOND / rate_hz;
    return check_modes(arguments, settings->meters, error) &&
           read_windows(arguments, settings, error);
}

/* Functions add up, in `events`. Of other events the last one counts. */
static bool read_events(const struct arguments *arguments, struct buffer *events, struct run *run,
                        struct error *error)
{
    VECTOR_EACH(&arguments->options, option) {
        if (strcmp(option->spec->name, "event") != 0)
            continue;
        bool is_call = calls_is_event(option->value);
        if (run->event && calls_is_event(run->event) != is_call)
            return error_set_usage(error,
                                   "-e call: cannot be used with other events; record twice");
        buffer_format(events, "%s%s", events->size ? "," : "", option->value);
        run->event = is_call ? events->bytes : option->value;
    }
    return true;
}

static bool read_pids(const struct arguments *arguments, struct run *run, struct error *error)
{
    if (!arguments_pids(arguments, &run->pids, error))
        return false;
    run->skips_children = arguments_has(arguments, "no-children");
    return !run->skips_children || run->pids.count > 0 ||
           error_set_usage(
               error,
               "--no-children is for -p; to leave children out of a report, give it --process");
}

static bool read_run(const struct arguments *arguments, struct run *run, struct error *error)
{
    double seconds = 0;
    if (!read_settings(arguments, &run->settings, error) ||
        !arguments_real(arguments, "duration", 0.001, LONGEST_SECONDS, &seconds, error) ||
        !read_pids(arguments, run, error))
        return false;
    run->output =
        arguments_text(arguments, "output",
                       run->settings.window_ns ? DEFAULT_WINDOW_FOLDER : DEFAULT_PROFILE_PATH);
    run->words = arguments->operands.count ? arguments->operands.items : NULL;
    run->has_rate = arguments_has(arguments, "frequency");
    run->duration_ns = (int64_t)(seconds * NS_PER_SECOND);
    run->progress = arguments_has(arguments, "quiet") ? NULL : progress_for_terminal();
    run->say = arguments_has(arguments, "quiet") ? NULL : command_say;
    run->windows.say = command_say;
    if (run->words && run->pids.count)
        return error_set_usage(error, "give either a command or -p PID, not both");
    if (!run->words && !run->pids.count && !host_is_present())
        return error_set_usage(
            error, "record needs a command to run, as in: chiri record -- ./program ARGUMENTS");
    if (strcmp(run->output, "-") == 0)
        return error_set_usage(error, "standard output is the program's; give -o a file name");
    return true;
}

static void print_summary(const struct run *run)
{
    if (!run->settings.window_ns) {
        summary_print(stderr, run->profile, run->output);
        return;
    }
    VECTOR_EACH(&run->profile->notes, note) {
        if (note->level == NOTE_WARNING)
            command_say("%s", profile_string(run->profile, note->text));
    }
    int64_t count = facts_number(run->profile, FACT_WINDOW, 0);
    command_say("saved %s window%s in %s; see chiri report %s", units_count(count).text,
                count == 1 ? "" : "s", run->output, run->output);
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    struct run run = { .status = -1 };
    struct pusher *pusher = NULL;
    struct buffer events = { 0 };
    bool is_saved = read_events(arguments, &events, &run, error) &&
                    read_run(arguments, &run, error) &&
                    push_prepare(arguments, &run, &pusher, error) && run_record(&run, error);
    if (is_saved && !arguments_has(arguments, "quiet"))
        print_summary(&run);
    if (pusher)
        pusher_finish(pusher);
    run_free(&run);
    buffer_free(&events);
    if ((host_is_present() && host_report_end(is_saved ? NULL : error)) || is_saved)
        error->message[0] = '\0';
    if (run.status > 0)
        return run.status;
    return is_saved ? EXIT_OK : command_failed(error);
}

const struct command record_command = {
    .name = "record",
    .summary = "Run a program and profile it",
    .usage = "[OPTIONS] (-- COMMAND... | -p PID[,PID...])",
    .description =
        "Profiles every thread and child process of a program, saves the profile, and prints a "
        "summary on "
        "standard error. The program keeps its standard streams, and record exits with its status.",
    .options = { options, record_push_options },
    .examples =
        "chiri record -- ./server --port 8080\n"
        "chiri record -- bundle exec ruby app.rb\n"
        "chiri record -m cpu,heap -o before.chiri -- ./simulator\n"
        "chiri record --every 10 -o profiles --keep 500MB -- bundle exec puma\n"
        "chiri record --every 10 --push https://pyroscope.example.com --service shop -- ./server\n"
        "chiri record -e call:malloc -- ./simulator\n"
        "chiri record -p 1234 -d 10",
    .runs_program = true,
    .run = run_command,
};
