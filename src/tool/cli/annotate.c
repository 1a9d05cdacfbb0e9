#include "tool/views/annotate.h"

#include "tool/cli/input.h"
#include "tool/disasm/capture.h"
#include "tool/model/builder.h"

static const struct option_spec annotate_options[] = {
    { "asm", 0, NULL, "Show the instructions too, under their source lines" },
    { "all", 0, NULL, "Show long stretches that have no cost too" },
    { "source-map", 0, "OLD=NEW",
      "Look for the sources of the folder OLD in NEW; may be repeated" },
    { 0 },
};

/* Gives the selected profile. The function is chosen first, because its code may have to be added.
 */
static struct profile *open_for(const struct arguments *arguments,
                                const struct selection *selection, function_id *function,
                                struct error *error)
{
    struct profile *profile =
        input_open_totals(arguments, arguments_operand(arguments, 1, DEFAULT_PROFILE_PATH), error);
    if (!profile ||
        !annotate_find_function(profile, arguments_operand(arguments, 0, ""), function, error)) {
        profile_free(profile);
        return NULL;
    }
    if (arguments_has(arguments, "asm")) {
        capture_missing_code(profile, *function);
        builder_drop_indexes(profile);
    }
    struct selection chosen = selection_revealing(*selection, &profile->functions.items[*function]);
    return selection_consume(profile, &chosen, error);
}

static bool annotate(const struct arguments *arguments, struct error *error)
{
    if (!arguments_operand(arguments, 0, NULL))
        return error_set_usage(error, "annotate needs a FUNCTION; chiri report shows their names");
    struct selection selection;
    function_id function = 0;
    struct profile *profile = input_selection(arguments, FRAMES_MIXED, &selection, error)
                                  ? open_for(arguments, &selection, &function, error)
                                  : NULL;
    VECTOR_FREE(&selection.filters);
    if (!profile)
        return false;
    struct sources *sources = input_sources(
        arguments, arguments_operand(arguments, 1, DEFAULT_PROFILE_PATH), profile, error);
    bool is_valid = sources != NULL;
    if (is_valid) {
        struct terminal terminal = terminal_of(stdout);
        struct annotate_options options = { .with_instructions = arguments_has(arguments, "asm"),
                                            .shows_all = arguments_has(arguments, "all") };
        annotate_print(&terminal, profile, sources, function, options);
    }
    sources_free(sources);
    profile_free(profile);
    return is_valid;
}

static int run_annotate(const struct arguments *arguments, struct error *error)
{
    return annotate(arguments, error) ? EXIT_OK : command_failed(error);
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's source and instructions, with their costs",
    .usage = "[--asm] [OPTIONS] FUNCTION [FILE | FOLDER]",
    .description = "FUNCTION is a name from chiri report, with or without its namespaces, class "
                   "and parameters. "
                   "Where several have one name, put the source file or the module first, as in "
                   "parser.c:next. A place, such as parser.c:120, stands for its function. "
                   "The instructions come from the profile, so the binary is not needed. FILE "
                   "defaults to " DEFAULT_PROFILE_PATH ".",
    .options = { annotate_options, selection_options, input_options },
    .examples = "chiri annotate parse\n"
                "chiri annotate --asm two_divisions\n"
                "chiri annotate --metric objects 'Order#total'\n"
                "chiri annotate --source-map /build/app=. parse server.chiri",
    .most_operands = 2,
    .run = run_annotate,
};
