/* chiri export: writes a profile for another tool. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/cli/input.h"
#include "tool/cli/page.h"
#include "tool/formats/format.h"
#include "tool/util/file.h"
#include "tool/views/csv.h"
#include "tool/views/dot.h"
#include "tool/views/svg.h"

/* The views that are exported as if they were formats. The page needs more of the command line
 * than a writer gets. */
static const struct format views[] = {
    { "svg", .write = svg_write },
    { "dot", .write = dot_write, .has_edges = true },
    { "csv", .write = csv_write, .has_edges = true },
    { "html" },
};

static const struct format *choose_format(const char *name, struct error *error)
{
    for (size_t i = 0; name && i < COUNT_OF(views); i++) {
        if (strcmp(name, views[i].name) == 0)
            return &views[i];
    }
    const struct format *format = name ? format_named(name) : NULL;
    if (format && format->write)
        return format;
    struct buffer names = { 0 };
    format_list(true, &names);
    for (size_t i = 0; i < COUNT_OF(views); i++)
        buffer_format(&names, ", %s", views[i].name);
    if (name)
        error_set_usage(error, "cannot export to \"%s\"; choose one of: %s", name, names.bytes);
    else
        error_set_usage(error, "export needs -f FORMAT, one of: %s", names.bytes);
    buffer_free(&names);
    return NULL;
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat first;
    struct stat second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* `path` is NULL for standard output. */
static bool check_output(const struct format *format, const char *input, const char *path,
                         struct error *error)
{
    if (path && is_same_file(input, path))
        return error_set_usage(error, "%s is the profile itself; give another name to -o", path);
    if (path)
        return file_check_writable(path, error);
    return !format->is_binary || !isatty(STDOUT_FILENO) ||
           error_set_usage(error, "%s is binary and would garble the terminal; give -o OUT",
                           format->name);
}

static bool convert(const struct arguments *arguments, const struct format *format,
                    const char *input, struct buffer *output, struct error *error)
{
    if (!format->write)
        return page_make(arguments, input, output, error);
    /* Folded stacks feed scripts, which can drop frames but cannot bring them back. */
    enum frame_choice frames = format->write == folded_write ? FRAMES_ALL : FRAMES_MIXED;
    struct profile *profile = input_open_selected(arguments, input, frames, error);
    if (!profile)
        return false;
    if (profile->has_edges_only && !format->has_edges)
        command_say("the profile has callers but no stacks, so %s gets only each function's own "
                    "cost; -f callgrind and -f dot keep the calls",
                    format->name);
    struct export_options options = { .metric = profile->default_metric,
                                      .with_lines = arguments_has(arguments, "lines") };
    format->write(profile, &options, output);
    profile_free(profile);
    return true;
}

static bool export(const struct arguments *arguments, struct error *error)
{
    const struct format *format = choose_format(arguments_text(arguments, "format", NULL), error);
    const char *input = arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH);
    const char *path = arguments_text(arguments, "output", "-");
    path = strcmp(path, "-") == 0 ? NULL : path;
    struct buffer output = { 0 };
    bool is_done = format && check_output(format, input, path, error) &&
                   convert(arguments, format, input, &output, error) &&
                   (!path || file_write(path, buffer_string(&output), output.size,
                                        file_readers(input), error));
    if (is_done && !path) {
        file_restrict_standard_output(file_readers(input));
        fwrite(buffer_string(&output), 1, output.size, stdout);
    }
    buffer_free(&output);
    return is_done;
}

static int run(const struct arguments *arguments, struct error *error)
{
    return export(arguments, error) ? EXIT_OK : command_failed(error);
}

static const struct option_spec export_options[] = {
    { "format", 'f', "FORMAT",
      "folded, pprof, callgrind, speedscope, firefox, svg, dot, csv or html",
      "folded pprof callgrind speedscope firefox svg dot csv html" },
    { "output", 'o', "OUT", "Write to this file, not to standard output" },
    { "lines", 0, NULL, "Tell a function's lines apart, as NAME:LINE in folded stacks" },
    { 0 },
};

const struct command export_command = {
    .name = "export",
    .summary = "Write a profile in another tool's format",
    .usage = "-f FORMAT [--metric NAME] [--lines] [-o OUT] [FILE | FOLDER]",
    .description = "FILE is any profile that chiri reads, or - for standard input; it defaults "
                   "to " DEFAULT_PROFILE_PATH ". The filters are those of chiri report.",
    .options = { export_options, selection_options, input_options, page_options },
    .examples = "chiri export -f svg -o flames.svg\n"
                "chiri export -f pprof -o profile.pb.gz\n"
                "chiri export -f folded --metric samples perf.data",
    .most_operands = 1,
    .run = run,
};
