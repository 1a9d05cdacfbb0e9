/* The heading of a listing, and the remarks on what it lacks or may get wrong. */
#include "tool/views/annotate.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/disasm/disassembler.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"
#include "tool/views/annotate_parts.h"

static const struct function *function_of(const struct annotation *annotation)
{
    return &annotation->profile->functions.items[annotation->listing->function];
}

static void print_heading(const struct annotation *annotation)
{
    const struct profile *profile = annotation->profile;
    const struct listing *listing = annotation->listing;
    const struct function *function = function_of(annotation);
    const char *module = profile_string(profile, profile->modules.items[function->module].name);
    const char *unit = metrics_unit(profile, listing->metric);
    terminal_say(annotation->terminal, STYLE_BOLD, "%s%s%s",
                 profile_string(profile, function->name), *module ? " in " : "", module);
    terminal_say(annotation->terminal, STYLE_PLAIN,
                 "%s: %s self, %s total, which is %.1f%% of the profile",
                 metrics_name(profile, listing->metric), units_value(listing->cost.self, unit).text,
                 units_value(listing->cost.total, unit).text,
                 units_percent(listing->cost.total, profile_total(profile, listing->metric)));
}

static void warn_of_source(const struct annotation *annotation, const struct source_text *source,
                           bool is_needed)
{
    const struct terminal *terminal = annotation->terminal;
    if (source->state == SOURCE_CHANGED)
        terminal_say(terminal, STYLE_YELLOW,
                     "warning: %s has changed since the profile was made, so its lines may be the "
                     "wrong ones; record --embed-source keeps the sources",
                     source->path);
    else if (source->state == SOURCE_NEWER)
        terminal_say(terminal, STYLE_YELLOW,
                     "warning: %s changed after the code that ran was made from it, so its lines "
                     "may be the wrong ones; build and record again",
                     source->path);
    else if (source->state == SOURCE_WITHHELD && is_needed)
        terminal_say(
            terminal, STYLE_YELLOW,
            "%s is not shown: it has changed, or nothing but the profile says that it is "
            "the program's source; if it is, give its folder as --source-map FOLDER=FOLDER",
            source->path);
    else if (source->state == SOURCE_MISSING && is_needed && strspn(source->path, "<("))
        terminal_say(terminal, STYLE_PLAIN, "%s is no file, so only its line numbers are known",
                     source->path);
    else if (source->state == SOURCE_MISSING && is_needed && *source->path)
        terminal_say(terminal, STYLE_YELLOW,
                     "cannot read %s; if the sources are elsewhere, give --source-map OLD=NEW",
                     source->path);
}

static void warn_of_sources(const struct annotation *annotation)
{
    struct word_map seen = { 0 };
    VECTOR_EACH(&annotation->listing->files, file) {
        *word_map_at(&seen, file->path) = true;
        warn_of_source(annotation, file->source, true);
    }
    VECTOR_EACH(&annotation->listing->instructions, instruction) {
        if (instruction->line && !(*word_map_at(&seen, instruction->file))++)
            warn_of_source(annotation, sources_get(annotation->sources, instruction->file), false);
    }
    word_map_free(&seen);
}

static const char *why_no_lines(const struct function *function)
{
    switch (function->kind) {
    case FUNCTION_NATIVE:
        return "no source lines are known: they need a build with -g, or its debug file";
    case FUNCTION_INTERPRETED:
        return "no source lines are known: the method is written in C, or was profiled without "
               "them";
    case FUNCTION_GENERATED:
        return "no source lines are known: its compiler registered none";
    default:
        return "it is not code of the program, so it has no lines; chiri report --callers shows "
               "where it comes from";
    }
}

static const char *why_no_instructions(const struct profile *profile,
                                       const struct function *function)
{
    const char *lack = disassembler_lack(profile->architecture);
    if (lack)
        return lack;
    switch (function->kind) {
    case FUNCTION_NATIVE:
        return "the profile does not have its machine code, and the binary that ran is not here";
    case FUNCTION_INTERPRETED:
        return "it has no machine code in the profile: only a method that a JIT compiled has any, "
               "as under ruby --yjit";
    default:
        return "the profile does not have its machine code";
    }
}

static void print_remarks(const struct annotation *annotation)
{
    const struct terminal *terminal = annotation->terminal;
    const struct listing *listing = annotation->listing;
    const struct function *function = function_of(annotation);
    if (listing->files.count == 0)
        terminal_say(terminal, STYLE_PLAIN, "%s", why_no_lines(function));
    if (annotation->options.with_instructions && listing->instructions.count == 0 &&
        function->kind != FUNCTION_PSEUDO)
        terminal_say(terminal, STYLE_PLAIN, "%s",
                     why_no_instructions(annotation->profile, function));
    if (listing->has_replaced_code)
        terminal_say(terminal, STYLE_YELLOW,
                     "warning: its code was replaced at the same addresses, so a cost may stand at "
                     "an instruction of another version");
    VECTOR_EACH(&annotation->profile->functions, other) {
        if (annotate_are_tiers(annotation->profile, function, other))
            terminal_say(terminal, STYLE_PLAIN, "another tier of it is listed apart: %s",
                         profile_string(annotation->profile, other->name));
    }
    warn_of_sources(annotation);
}

static bool has_delays(const struct listing *listing)
{
    VECTOR_EACH(&listing->instructions, instruction) {
        if (instruction->delay)
            return true;
    }
    return false;
}

void annotate_print(const struct terminal *terminal, const struct profile *profile,
                    struct sources *sources, function_id function, struct annotate_options options)
{
    struct listing *listing = listing_create(profile, sources, function, profile->default_metric,
                                             options.with_instructions);
    /* Without lines, instructions are all that there is to show. */
    if (listing->files.count == 0 && !options.with_instructions) {
        listing_free(listing);
        listing = listing_create(profile, sources, function, profile->default_metric, true);
    }
    struct annotation annotation = { terminal, profile, sources, listing, options };
    print_heading(&annotation);
    if (listing->cost.total == 0 && listing->cost.self == 0) {
        terminal_say(terminal, STYLE_PLAIN,
                     "it has no cost under this metric and these filters; try another --metric, or "
                     "--frames all");
        listing_free(listing);
        return;
    }
    print_remarks(&annotation);
    annotate_print_source(&annotation);
    annotate_print_instructions(&annotation);
    if (has_delays(listing)) {
        fputc('\n', terminal->stream);
        terminal_say(terminal, STYLE_DIM,
                     "<- marks a slow instruction that the samples after it most likely "
                     "belong to: a processor is interrupted only once it has finished one.");
    }
    listing_free(listing);
}
