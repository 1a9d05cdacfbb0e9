#include <fcntl.h>
#include <unistd.h>

#include "tool/cli/arguments.h"
#include "tool/util/file.h"
#include "tool/views/stat.h"

enum { MOST_RUNS = 100000 };

static const struct option_spec options[] = {
    { "repeat", 'r', "N", "Run it N times, and give the median and the spread" },
    { "json", 0, NULL,
      "Print JSON on standard output; without -o, the program's own output goes to standard "
      "error" },
    { "output", 'o', "OUT", "Write the figures to this file" },
    { 0 },
};

/* Keeps the program's output out of the JSON. */
static bool measure_aside(struct stat_runs *runs, struct error *error)
{
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    bool has_run = stat_measure(runs, error);
    dup2(output, STDOUT_FILENO);
    close(output);
    return has_run;
}

static void print(FILE *stream, bool is_json, const struct stat_runs *runs)
{
    struct terminal terminal = terminal_of(stream);
    if (is_json)
        stat_print_json(stream, runs);
    else
        stat_print(&terminal, runs);
}

static bool save(const char *path, bool is_json, const struct stat_runs *runs, struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        memory_exhausted();
    print(stream, is_json, runs);
    fclose(stream);
    bool is_saved = file_write(path, text, size, 0, error);
    free(text);
    if (!is_saved)
        print(stderr, is_json, runs);
    return is_saved;
}

static int run_stat(const struct arguments *arguments, struct error *error)
{
    int64_t repeats = 1;
    const char *path = arguments_text(arguments, "output", NULL);
    bool is_json = arguments_has(arguments, "json");
    if (arguments->operands.count == 0) {
        error_set_usage(error, "stat needs a command to run, as in: chiri stat -- ./program");
        return EXIT_USAGE;
    }
    if (!arguments_integer(arguments, "repeat", 1, MOST_RUNS, &repeats, error) ||
        (path && !file_check_writable(path, error)))
        return command_failed(error);

    struct stat_runs runs = { .words = arguments->operands.items, .wanted_count = (size_t)repeats };
    bool is_done = is_json && !path ? measure_aside(&runs, error) : stat_measure(&runs, error);
    if (runs.count > 0 && path)
        is_done &= save(path, is_json, &runs, error);
    else if (runs.count > 0)
        print(is_json ? stdout : stderr, is_json, &runs);
    stat_free(&runs);
    return runs.status ? runs.status : is_done ? EXIT_OK : command_failed(error);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Run a program and give its times, memory and counters",
    .usage = "[-r N] [--json] [-o OUT] -- COMMAND...",
    .description = "Measures a whole run, with its threads and child processes, and prints the "
                   "figures on standard error. A counter that this machine or user lacks is shown "
                   "as unavailable. Exits with the program's status.",
    .options = { options },
    .examples = "chiri stat -- ./simulator\n"
                "chiri stat -r 10 -- sqlite3 :memory: < queries.sql\n"
                "chiri stat --json -o cost.json -- make",
    .runs_program = true,
    .run = run_stat,
};
