#include <fcntl.h>
#include <unistd.h>
#include <wordexp.h>

#include "tool/cli/arguments.h"
#include "tool/util/file.h"
#include "tool/views/stat.h"

enum { MOST_RUNS = 100000, MOST_COMPARED_RUNS = 10000, USUAL_COMPARED_RUNS = 10 };

static const struct option_spec options[] = {
    { "repeat", 'r', "N", "Run it N times, and give the median and the spread" },
    { "vs", 0, "COMMAND",
      "Compare it with this command, given as one word: they take turns, 10 runs each" },
    { "json", 0, NULL,
      "Print JSON on standard output; without -o, the program's own output goes to standard "
      "error" },
    { "output", 'o', "OUT", "Write the figures to this file" },
    { 0 },
};

/* Keeps the program's output out of the JSON. */
static bool measure_aside(struct stat_runs *runs, size_t count, struct error *error)
{
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    bool has_run = stat_measure(runs, count, error);
    dup2(output, STDOUT_FILENO);
    close(output);
    return has_run;
}

static void print(FILE *stream, bool is_json, const struct stat_runs *runs, size_t count)
{
    struct terminal terminal = terminal_of(stream);
    if (is_json)
        stat_print_json(stream, runs, count);
    else
        stat_print(&terminal, runs, count);
}

static bool save(const char *path, bool is_json, const struct stat_runs *runs, size_t count,
                 struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        memory_exhausted();
    print(stream, is_json, runs, count);
    fclose(stream);
    bool is_saved = file_write(path, text, size, 0, error);
    free(text);
    if (!is_saved)
        print(stderr, is_json, runs, count);
    return is_saved;
}

static int measure(const struct arguments *arguments, struct stat_runs *runs, size_t count,
                   struct error *error)
{
    const char *path = arguments_text(arguments, "output", NULL);
    bool is_json = arguments_has(arguments, "json");
    bool is_done = (is_json && !path ? measure_aside : stat_measure)(runs, count, error);
    size_t measured = runs[count - 1].count > 0 ? count : runs->count > 0;
    if (measured && path)
        is_done &= save(path, is_json, runs, measured, error);
    else if (measured)
        print(is_json ? stdout : stderr, is_json, runs, measured);
    int status = is_done ? EXIT_OK : command_failed(error);
    for (size_t i = 0; i < count; i++) {
        status = runs[i].status ? runs[i].status : status;
        stat_free(&runs[i]);
    }
    return status;
}

static int run_stat(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments_text(arguments, "output", NULL);
    const char *other = arguments_text(arguments, "vs", NULL);
    int64_t repeats = other ? USUAL_COMPARED_RUNS : 1;
    if (arguments->operands.count == 0) {
        error_set_usage(error, "stat needs a command to run, as in: chiri stat -- ./program");
        return EXIT_USAGE;
    }
    if (!arguments_integer(arguments, "repeat", 1, other ? MOST_COMPARED_RUNS : MOST_RUNS, &repeats,
                           error) ||
        (path && !file_check_writable(path, error)))
        return command_failed(error);
    struct stat_runs runs[STAT_MOST_COMMANDS] = {
        { .wanted_count = (size_t)repeats },
        { .words = arguments->operands.items, .wanted_count = (size_t)repeats },
    };
    if (!other)
        return measure(arguments, &runs[1], 1, error);

    /* A shell would be measured along with it. */
    wordexp_t words = { 0 };
    int status = EXIT_USAGE;
    if (wordexp(other, &words, WRDE_NOCMD) == 0 && words.we_wordc > 0) {
        runs[0].words = words.we_wordv;
        status = measure(arguments, runs, STAT_MOST_COMMANDS, error);
    } else {
        error_set_usage(error,
                        "--vs takes a program and its arguments, not \"%s\"; for pipes and "
                        "redirections, put sh -c before both commands",
                        other);
    }
    wordfree(&words);
    return status;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Run a program and give its times, memory and counters",
    .usage = "[-r N] [--vs COMMAND] [--json] [-o OUT] -- COMMAND...",
    .description = "Measures a whole run, with its threads and child processes, and prints the "
                   "figures on standard error. A counter that this machine or user lacks is shown "
                   "as unavailable. Exits with the program's status.",
    .options = { options },
    .examples = "chiri stat -- ./simulator\n"
                "chiri stat -r 10 -- sqlite3 :memory: < queries.sql\n"
                "chiri stat --vs './old input' -- ./new input\n"
                "chiri stat --json -o cost.json -- make",
    .runs_program = true,
    .run = run_stat,
};
