#include "tool/cli/input.h"

#include <string.h>

#include "tool/cli/recovery.h"

const struct option_spec input_options[] = {
    { "binary", 0, "FILE", "The executable, for a gperftools profile that does not find its own" },
    { 0 },
};

const struct option_spec selection_options[] = {
    { "metric", 0, "NAME", "What to measure; chiri info lists the profile's metrics",
      "cpu samples wall alloc_bytes alloc_count peak_bytes live_bytes live_count temporary_count "
      "objects retained_objects retained_bytes time calls instructions" },
    { "focus", 0, "REGEX", "Keep only the stacks that have a matching function, gem or path" },
    { "ignore", 0, "REGEX", "Leave out the stacks that have a matching function" },
    { "hide", 0, "REGEX", "Leave out matching frames; their cost goes to their callers" },
    { "own", 0, "PATH",
      "Charge every cost to the nearest frame of your own code, or of the code in PATH",
      .is_value_optional = true },
    { "frames", 0, "KIND", "ruby, native, all, or mixed: all but the interpreter's plumbing",
      "mixed ruby native all" },
    { "thread", 0, "REGEX", "Keep only the threads with a matching name, or with this id" },
    { "process", 0, "REGEX", "Keep only the processes with a matching name, or with this id" },
    { "label", 0, "NAME=REGEX", "Keep only the samples whose label has this value" },
    { "allocators", 0, NULL, "Charge memory to the allocator's wrappers, not to their callers" },
    { 0 },
};

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static struct profile *open_profile(const struct arguments *arguments, const char *path,
                                    bool skips_events, struct error *error)
{
    struct load_options options = { .binary = arguments_text(arguments, "binary", NULL),
                                    .prints_code = arguments_has(arguments, "asm"),
                                    .skips_events = skips_events };
    struct profile *profile = recovery_load(path, &options, error);
    if (!profile)
        return NULL;
    VECTOR_EACH(&profile->notes, note) {
        if (note->level == NOTE_WARNING)
            command_say("%s: %s", name_of(path), profile_string(profile, note->text));
    }
    return profile;
}

bool input_selection(const struct arguments *arguments, enum frame_choice frames,
                     struct selection *selection, struct error *error)
{
    *selection = (struct selection){ .metric = arguments_text(arguments, "metric", NULL),
                                     .frames = frames,
                                     .keeps_allocators = arguments_has(arguments, "allocators") };
    VECTOR_EACH(&arguments->options, option) {
        for (enum filter_kind kind = 0; kind < FILTER_KIND_COUNT; kind++) {
            if (strcmp(option->spec->name, filter_names[kind]) == 0)
                VECTOR_PUSH(&selection->filters, (struct filter){ kind, option->value });
        }
    }
    const char *word = arguments_text(arguments, "frames", NULL);
    return !word || selection_parse_frames(word, &selection->frames, error);
}

static struct profile *open_selected(const struct arguments *arguments, const char *path,
                                     enum frame_choice frames, bool skips_events,
                                     struct error *error)
{
    struct selection selection;
    struct profile *profile = NULL;
    if (input_selection(arguments, frames, &selection, error))
        profile = open_profile(arguments, path, skips_events, error);
    if (profile) {
        profile = selection_consume(profile, &selection, error);
        if (!profile)
            error_prefix(error, "%s", name_of(path));
    }
    if (profile && profile->samples.count == 0 && selection.filters.count > 0)
        command_say("no sample passes the filters; chiri report shows the names that there are");
    VECTOR_FREE(&selection.filters);
    return profile;
}

struct profile *input_open(const struct arguments *arguments, const char *path, struct error *error)
{
    return open_profile(arguments, path, false, error);
}

struct profile *input_open_selected(const struct arguments *arguments, const char *path,
                                    enum frame_choice frames, struct error *error)
{
    return open_selected(arguments, path, frames, false, error);
}

struct profile *input_open_totals(const struct arguments *arguments, const char *path,
                                  struct error *error)
{
    return open_profile(arguments, path, true, error);
}

struct profile *input_open_selected_totals(const struct arguments *arguments, const char *path,
                                           enum frame_choice frames, struct error *error)
{
    return open_selected(arguments, path, frames, true, error);
}

struct sources *input_sources(const struct arguments *arguments, const char *path,
                              const struct profile *profile, struct error *error)
{
    struct sources *sources = sources_create(profile);
    sources_point_at(sources, path);
    VECTOR_EACH(&arguments->options, option) {
        if (strcmp(option->spec->name, "binary") == 0)
            sources_point_at(sources, option->value);
        if (strcmp(option->spec->name, "source-map") == 0 &&
            !sources_add_map(sources, option->value, error)) {
            sources_free(sources);
            return NULL;
        }
    }
    return sources;
}
