#include "tool/cli/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tool/util/text.h"

static const struct option_spec help_option = { .name = "help", .letter = 'h' };

/* `word` is an option with its dashes; `length` leaves out a value that is attached to it. */
static bool is_named(const struct option_spec *spec, const char *word, size_t length)
{
    if (word[1] != '-')
        return spec->letter == word[1];
    return strlen(spec->name) == length - 2 && strncmp(spec->name, word + 2, length - 2) == 0;
}

static const struct option_spec *find_spec(const struct command *command, const char *word,
                                           size_t length)
{
    for (size_t list = 0; list < COUNT_OF(command->options); list++) {
        for (const struct option_spec *spec = command->options[list]; spec && spec->name; spec++) {
            if (is_named(spec, word, length))
                return spec;
        }
    }
    return is_named(&help_option, word, length) ? &help_option : NULL;
}

/* Takes the option at `*words`, and moves on to its value if that is the next word. */
static bool parse_option(const struct command *command, char ***words, struct arguments *arguments,
                         struct error *error)
{
    const char *word = **words;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *value = word[length] ? word + length + is_long : NULL;
    const struct option_spec *spec = find_spec(command, word, length);
    if (!spec || (value && !spec->value_name))
        return error_set_usage(error, "%s has no option %s; see chiri %s --help", command->name,
                               word, command->name);
    if (spec->value_name && !value && !spec->is_value_optional) {
        value = (*words)[1];
        if (!value || strcmp(value, "--") == 0)
            return error_set_usage(error, "%s needs a value: %s %s", word, word, spec->value_name);
        ++*words;
    }
    VECTOR_PUSH(&arguments->options,
                (struct given_option){ .spec = spec, .value = value ? value : "" });
    return true;
}

bool arguments_parse(const struct command *command, char **words, struct arguments *arguments,
                     struct error *error)
{
    bool options_ended = false;
    for (; *words; words++) {
        if (options_ended || (*words)[0] != '-' || (*words)[1] == '\0') {
            VECTOR_PUSH(&arguments->operands, *words);
            options_ended |= command->runs_program;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (!parse_option(command, &words, arguments, error)) {
            return false;
        }
    }
    arguments->operands.count = VECTOR_PUSH(&arguments->operands, NULL);
    if (!command->runs_program && arguments->operands.count > command->most_operands)
        return error_set_usage(error, "%s is one argument too many; usage: chiri %s %s",
                               arguments->operands.items[command->most_operands], command->name,
                               command->usage);
    return true;
}

void arguments_free(struct arguments *arguments)
{
    VECTOR_FREE(&arguments->options);
    VECTOR_FREE(&arguments->operands);
}

static const struct given_option *last_given(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->options.count; i-- > 0;) {
        if (strcmp(arguments->options.items[i].spec->name, name) == 0)
            return &arguments->options.items[i];
    }
    return NULL;
}

bool arguments_has(const struct arguments *arguments, const char *name)
{
    return last_given(arguments, name) != NULL;
}

const char *arguments_text(const struct arguments *arguments, const char *name,
                           const char *otherwise)
{
    const struct given_option *option = last_given(arguments, name);
    return option ? option->value : otherwise;
}

static bool refuse(const struct given_option *option, const char *kind, double least, double most,
                   struct error *error)
{
    const struct option_spec *spec = option->spec;
    error_set_usage(error, "takes a %s from %.15g to %.15g, not \"%s\"", kind, least, most,
                    option->value);
    return spec->letter ? error_prefix(error, "-%c (--%s)", spec->letter, spec->name)
                        : error_prefix(error, "--%s", spec->name);
}

bool arguments_integer(const struct arguments *arguments, const char *name, int64_t least,
                       int64_t most, int64_t *value, struct error *error)
{
    const struct given_option *option = last_given(arguments, name);
    if (!option)
        return true;
    char *end;
    errno = 0;
    *value = strtoll(option->value, &end, 10);
    if (errno || end == option->value || *end || *value < least || *value > most)
        return refuse(option, "whole number", (double)least, (double)most, error);
    return true;
}

bool arguments_real(const struct arguments *arguments, const char *name, double least, double most,
                    double *value, struct error *error)
{
    const struct given_option *option = last_given(arguments, name);
    if (!option)
        return true;
    char *end;
    *value = strtod(option->value, &end);
    if (end == option->value || *end || !(*value >= least && *value <= most))
        return refuse(option, "number", least, most, error);
    return true;
}

bool arguments_pids(const struct arguments *arguments, thread_list *pids, struct error *error)
{
    VECTOR_EACH(&arguments->options, option) {
        if (strcmp(option->spec->name, "pid") != 0)
            continue;
        /* pgrep and pidof put white space between the ids. */
        char *next = (char *)option->value;
        do {
            uint64_t pid;
            if (!text_take_number(&next, 10, &pid) || pid < 1 || pid > INT32_MAX)
                return error_set_usage(
                    error, "-p (--pid): takes process ids, such as 1234 or 1234,1235, not \"%s\"",
                    option->value);
            VECTOR_PUSH(pids, (pid_t)pid);
        } while (text_take(&next, ",") || *text_skip_space(next));
    }
    return true;
}

const char *arguments_operand(const struct arguments *arguments, size_t index,
                              const char *otherwise)
{
    return index < arguments->operands.count ? arguments->operands.items[index] : otherwise;
}
