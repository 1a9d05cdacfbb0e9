/* chiri view: writes the HTML report and opens it. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tool/cli/input.h"
#include "tool/cli/page.h"
#include "tool/util/file.h"
#include "tool/views/html.h"

/* In the working folder, since a browser in a sandbox cannot read /tmp. */
static char *default_output(const char *input)
{
    char *path = input_name(input);
    const char *name = strcmp(input, "-") == 0 ? DEFAULT_PROFILE_PATH : path;
    const char *suffix = strrchr(name, '.');
    size_t length =
        suffix && strcmp(suffix, ".chiri") == 0 ? (size_t)(suffix - name) : strlen(name);
    char *output = memory_format("%.*s.html", (int)length, name);
    free(path);
    return output;
}

static bool check_output(const char *input, const char *output, struct error *error)
{
    struct stat read, written;
    if (stat(input, &read) == 0 && stat(output, &written) == 0 && S_ISREG(read.st_mode) &&
        read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        return error_set_usage(error, "%s is the profile itself; give another name to -o", output);
    return file_check_writable(output, error);
}

static bool deliver(const struct arguments *arguments, const struct buffer *page, const char *input,
                    const char *output, struct error *error)
{
    if (!file_write(output, page->bytes, page->size, file_readers(input), error))
        return false;
    struct stat status;
    if (stat(output, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    char *absolute = file_absolute_path(output);
    puts(absolute);
    fflush(stdout);
    if (!arguments_has(arguments, "no-open") && !html_open_in_browser(absolute))
        command_say("found no browser here; open the file in one, on any machine, or set BROWSER");
    free(absolute);
    return true;
}

static int run(const struct arguments *arguments, struct error *error)
{
    const char *input = arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH);
    char *usual = default_output(input);
    const char *output = arguments_text(arguments, "output", usual);
    bool is_piped = strcmp(output, "-") == 0;
    struct buffer page = { 0 };
    bool is_done = (is_piped || check_output(input, output, error)) &&
                   page_make(arguments, input, &page, error) &&
                   (is_piped || deliver(arguments, &page, input, output, error));
    if (is_done && is_piped) {
        file_restrict_standard_output(file_readers(input));
        fwrite(page.bytes, 1, page.size, stdout);
    }
    buffer_free(&page);
    free(usual);
    return is_done ? EXIT_OK : command_failed(error);
}

static const struct option_spec view_options[] = {
    { "output", 'o', "OUT", "Write the page here; the default is FILE's name with .html" },
    { "no-open", 0, NULL, "Only write the page and print its path" },
    { 0 },
};

const struct command view_command = {
    .name = "view",
    .summary = "Open a profile in the browser: flame graph, tables, timeline and source",
    .usage = "[-o OUT] [--no-open] [FILE | FOLDER]",
    .description = "Writes one HTML file that needs no server or network, prints its path, and "
                   "opens it with BROWSER or xdg-open. FILE is any profile that chiri reads; it "
                   "defaults to " DEFAULT_PROFILE_PATH ".",
    .options = { view_options, page_options, selection_options, input_options },
    .examples = "chiri view\n"
                "chiri view --no-open -o report.html perf.data",
    .most_operands = 1,
    .run = run,
};
