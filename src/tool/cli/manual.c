/* Prints the manual page, for the build to install. */
#include <string.h>

#include "tool/cli/help.h"

static const struct {
    const char *name;
    const char *meaning;
} variables[] = {
    { "TMPDIR", "Where a recording's samples are kept until its profile is saved." },
    { "DEBUGINFOD_URLS", "Servers to ask for debug symbols. Without it, chiri uses no network." },
    { "NO_COLOR", "Turns colour off." },
    { "BROWSER", "What chiri view opens its page with." },
    { "CHIRI_SIGNAL", "URG makes the agent sample with SIGURG in place of SIGTRAP, as for a "
                      "program that a debugger will attach to." },
    { "CHIRI_SPANS",
      "requests makes the gem leave out a Rails application's statements and views." },
};

static void print_line(const char *text)
{
    fputs("\\&", stdout);
    for (const char *next = text; *next; next++) {
        if (*next == '\n')
            fputs("\n.br\n\\&", stdout);
        else if (*next == '\\' || *next == '-' || *next == '\'')
            fputs(*next == '-' ? "\\-" : *next == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*next);
    }
    putchar('\n');
}

static void print_option(const struct option_spec *spec)
{
    fputs(".TP\n\\fB", stdout);
    if (spec->letter)
        printf("\\-%c\\fR, \\fB", spec->letter);
    fputs("\\-\\-", stdout);
    for (const char *next = spec->name; *next; next++)
        printf(*next == '-' ? "\\%c" : "%c", *next);
    printf(spec->is_value_optional ? "\\fR[=\\fI%s\\fR]\n" : "\\fR \\fI%s\\fR\n",
           spec->value_name ? spec->value_name : "");
    print_line(spec->help);
}

static void print_command(const struct command *command)
{
    printf(".SS chiri %s\n.B chiri %s\n", command->name, command->name);
    print_line(command->usage);
    puts(".PP");
    print_line(command->description);
    for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));)
        print_option(spec);
    if (command->examples) {
        puts(".PP\n.RS\n.EX");
        print_line(command->examples);
        puts(".EE\n.RE");
    }
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    (void)error;
    puts(".TH CHIRI 1 \"\" \"chiri " CHIRI_VERSION
         "\"\n.nh\n.ad l\n.SH NAME\nchiri \\- " HELP_TAGLINE "\n"
         ".SH SYNOPSIS\n.B chiri\n.I command\n.RI [ options ]\n.SH DESCRIPTION");
    print_line("chiri record runs a program and saves its profile; the other commands read it. "
               "FILE is " DEFAULT_PROFILE_PATH
               " unless it is given, and may be in another profiler's format.");
    puts(".SH COMMANDS");
    for (const struct command *command = NULL; (command = help_next_command(command));)
        print_command(command);
    puts(".SH ENVIRONMENT");
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        printf(".TP\n.B %s\n", variables[i].name);
        print_line(variables[i].meaning);
    }
    puts(".SH EXIT STATUS");
    print_line("record and stat exit with the program's status: 128 + N after signal N, and 126 or "
               "127 when it "
               "cannot be run. Other commands exit with 0, with 1 for a failure, and with 2 for a "
               "wrong call.");
    return EXIT_OK;
}

const struct command manual_command = {
    .name = "manual", .usage = "", .description = "Prints the manual page.", .run = run_command
};
