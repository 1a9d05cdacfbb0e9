/* Finds the command, runs it, and turns its error into a message and an exit status. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tool/cli/arguments.h"
#include "tool/cli/help.h"
#include "tool/symbols/debug_server.h"
#include "tool/util/roomy_stack.h"

static void out_of_memory(void)
{
    fputs("chiri: out of memory; close other programs, or raise ulimit -v\n", stderr);
    _exit(EXIT_FAILED);
}

static const struct command *find_command(const char *name, struct error *error)
{
    for (const struct command *const *row = all_commands; *row; row++) {
        if (strcmp((*row)->name, name) == 0)
            return *row;
    }
    error_set_usage(
        error,
        "there is no command \"%s\"; chiri --help lists them, and chiri record -- PROGRAM "
        "profiles a program",
        name);
    return NULL;
}

static int show_help(const char *name, struct error *error)
{
    const struct command *command = name ? find_command(name, error) : NULL;
    if (command)
        help_print_command(stdout, command);
    else if (!name)
        help_print_overview(stdout);
    return command || !name ? EXIT_OK : EXIT_USAGE;
}

static int run_command(char **words, struct error *error)
{
    const struct command *command = find_command(words[0], error);
    struct arguments arguments = { 0 };
    int status = EXIT_USAGE;
    if (command && arguments_parse(command, words + 1, &arguments, error)) {
        debug_server_report_to(arguments_has(&arguments, "quiet") ? NULL : command_say);
        status = arguments_has(&arguments, "help") ? show_help(command->name, error)
                                                   : command->run(&arguments, error);
    }
    arguments_free(&arguments);
    return status;
}

static int dispatch(char **words, struct error *error)
{
    if (!words[0]) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0)
        return show_help(words[1], error);
    if (strcmp(words[0], "--version") == 0) {
        puts("chiri " CHIRI_VERSION);
        return EXIT_OK;
    }
    return run_command(words, error);
}

static char **command_words;

static void run_and_exit(void)
{
    struct error error = { 0 };
    int status = dispatch(command_words, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK) {
        error_set(&error, "cannot write to standard output: %s", strerror(errno));
        status = EXIT_FAILED;
    }
    if (status != EXIT_OK && error.message[0])
        command_say("%s", error.message);
    exit(status);
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(out_of_memory);
    command_words = argv + (argc > 0);
    roomy_stack_call(run_and_exit);
}
