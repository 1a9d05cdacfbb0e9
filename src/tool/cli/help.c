#include "tool/cli/help.h"

#include <string.h>

enum { LINE_WIDTH = 80, OPTION_WIDTH = 26 };

const struct command *help_next_command(const struct command *previous)
{
    bool is_next = !previous;
    for (const struct command *const *row = all_commands; *row; row++) {
        if (is_next && (*row)->summary)
            return *row;
        is_next |= *row == previous;
    }
    return NULL;
}

const struct option_spec *help_next_option(const struct command *command,
                                           const struct option_spec *previous)
{
    bool is_next = !previous;
    for (size_t list = 0; list < COUNT_OF(command->options); list++) {
        for (const struct option_spec *spec = command->options[list]; spec && spec->name; spec++) {
            if (is_next)
                return spec;
            is_next = spec == previous;
        }
    }
    return NULL;
}

void help_print_overview(FILE *stream)
{
    fputs("chiri " HELP_TAGLINE ".\n\n"
          "Usage: chiri COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (const struct command *command = NULL; (command = help_next_command(command));)
        fprintf(stream, "  %-11s %s\n", command->name, command->summary);
    fputs("\nExamples:\n  chiri record -- ruby app.rb\n  chiri record -p 1234 -d 30\n"
          "  chiri record --every 10 -o profiles -- ./server --port 8080\n"
          "  chiri report --tree\n\n"
          "chiri COMMAND --help describes a command; chiri --version gives the version.\n",
          stream);
}

/* Fills lines from column `indent`, where the stream stands. A newline in `text` is kept. */
static void print_wrapped(FILE *stream, const char *text, int indent)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    fputc('\n', stream);
}

static void print_option(FILE *stream, const struct option_spec *spec)
{
    int width = spec->letter ? fprintf(stream, "  -%c, ", spec->letter) : fprintf(stream, "      ");
    width += fprintf(stream, spec->is_value_optional ? "--%s[=%s]" : "--%s %s", spec->name,
                     spec->value_name ? spec->value_name : "");
    if (width >= OPTION_WIDTH) {
        fputc('\n', stream);
        width = 0;
    }
    fprintf(stream, "%*s", OPTION_WIDTH - width, "");
    print_wrapped(stream, spec->help, OPTION_WIDTH);
}

void help_print_command(FILE *stream, const struct command *command)
{
    print_wrapped(stream, command->usage, fprintf(stream, "Usage: chiri %s ", command->name));
    fputc('\n', stream);
    print_wrapped(stream, command->description, 0);
    if (command->options[0])
        fputs("\nOptions:\n", stream);
    for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));)
        print_option(stream, spec);
    if (command->examples)
        fputs("\nExamples:\n", stream);
    for (const char *line = command->examples; line && *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "  %.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
}
