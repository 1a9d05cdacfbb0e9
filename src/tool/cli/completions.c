/* Prints the scripts by which shells complete chiri's commands and options. */
#include <string.h>

#include "tool/cli/arguments.h"
#include "tool/cli/help.h"

static bool takes_path(const struct option_spec *spec)
{
    return spec->value_name &&
           (strcmp(spec->value_name, "FILE") == 0 || strcmp(spec->value_name, "OUT") == 0);
}

/* The text's first clause, without the characters that are special to a shell. */
static void print_hint(const char *text)
{
    for (; *text && !strchr(":;(\n", *text); text++) {
        if (!strchr("'\\[]\"`$", *text))
            putchar(*text);
    }
}

static void print_bash_command(const struct command *command)
{
    printf("  %s)\n    case $previous in\n", command->name);
    for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));) {
        if (!spec->choices)
            continue;
        fputs("    ", stdout);
        if (spec->letter)
            printf("-%c | ", spec->letter);
        printf("--%s) words='%s' ;;\n", spec->name, spec->choices);
    }
    fputs("    *) [[ $current == -* ]] && words='--help", stdout);
    for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));)
        printf(" --%s", spec->name);
    puts("' ;;\n    esac\n    ;;");
}

static void print_bash(void)
{
    puts("_chiri() {\n"
         "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
         "  COMPREPLY=()\n"
         "  if [[ $previous == -- ]]; then\n"
         "    mapfile -t COMPREPLY < <(compgen -c -- \"$current\")\n"
         "    return\n"
         "  fi\n"
         "  [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]] && return\n"
         "  case ${COMP_WORDS[1]} in");
    for (const struct command *command = NULL; (command = help_next_command(command));)
        print_bash_command(command);
    fputs("  esac\n  ((COMP_CWORD == 1)) && words='--help --version", stdout);
    for (const struct command *command = NULL; (command = help_next_command(command));)
        printf(" %s", command->name);
    puts("'\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
         "complete -o default -F _chiri chiri");
}

static void print_zsh_option(const struct option_spec *spec)
{
    if (spec->letter)
        printf(" \\\n    '*'{-%c,--%s}'[", spec->letter, spec->name);
    else
        printf(" \\\n    '*--%s[", spec->name);
    print_hint(spec->help);
    if (spec->choices)
        printf("]:value:(%s)'", spec->choices);
    else if (spec->value_name && !spec->is_value_optional)
        printf("]:value:%s'", takes_path(spec) ? "_files" : " ");
    else
        fputs("]'", stdout);
}

static void print_zsh(void)
{
    puts("#compdef chiri\nif ((CURRENT == 2)); then\n  local -a names=(");
    for (const struct command *command = NULL; (command = help_next_command(command));) {
        printf("    '%s:", command->name);
        print_hint(command->summary);
        puts("'");
    }
    puts("  )\n  _describe command names\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] "
         "in");
    for (const struct command *command = NULL; (command = help_next_command(command));) {
        printf("%s)\n  _arguments -S", command->name);
        for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));)
            print_zsh_option(spec);
        printf(" \\\n    '%s'\n  ;;\n",
               command->runs_program ? "*:::command:_normal" : "*:file:_files");
    }
    puts("esac");
}

static void print_fish(void)
{
    for (const struct command *command = NULL; (command = help_next_command(command));) {
        printf("complete -c chiri -f -n __fish_use_subcommand -a %s -d '", command->name);
        print_hint(command->summary);
        puts("'");
        for (const struct option_spec *spec = NULL; (spec = help_next_option(command, spec));) {
            printf("complete -c chiri -n '__fish_seen_subcommand_from %s' -l %s", command->name,
                   spec->name);
            if (spec->letter)
                printf(" -s %c", spec->letter);
            if (spec->value_name && !spec->is_value_optional)
                printf(" %s -a '%s'", takes_path(spec) ? "-r" : "-x",
                       spec->choices ? spec->choices : "");
            fputs(" -d '", stdout);
            print_hint(spec->help);
            puts("'");
        }
    }
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } shells[] = { { "bash", print_bash }, { "zsh", print_zsh }, { "fish", print_fish } };
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        if (strcmp(arguments_operand(arguments, 0, ""), shells[i].name) == 0) {
            shells[i].print();
            return EXIT_OK;
        }
    }
    error_set_usage(error, "completions takes bash, zsh or fish");
    return EXIT_USAGE;
}

const struct command completions_command = {
    .name = "completions",
    .summary = "Print a shell's completion script",
    .usage = "(bash | zsh | fish)",
    .description = "Prints the script by which the shell completes chiri's commands and options. "
                   "Installing chiri "
                   "puts these where the shells look for them.",
    .examples = "source <(chiri completions bash)",
    .most_operands = 1,
    .run = run_command,
};
