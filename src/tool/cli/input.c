#include "tool/cli/input.h"

#include <string.h>

#include "tool/analysis/holders.h"
#include "tool/analysis/time_cut.h"
#include "tool/analysis/window_sum.h"
#include "tool/cli/progress.h"
#include "tool/cli/recovery.h"
#include "tool/util/file.h"

const struct option_spec input_options[] = {
    { "since", 0, "TIME",
      "Keep what happened from then on: 30s or 5m before the end, or at 14:05" },
    { "until", 0, "TIME", "Keep what happened before then" },
    { "binary", 0, "FILE", "The executable, for an imported profile that does not find its own" },
    { 0 },
};

const struct option_spec selection_options[] = {
    { "metric", 0, "NAME", "What to measure; chiri info lists the profile's metrics",
      "cpu samples wall alloc_bytes alloc_count peak_bytes live_bytes live_count temporary_count "
      "objects retained_objects retained_bytes time calls instructions" },
    { "focus", 0, "REGEX", "Keep only the stacks that have a matching function, gem or path" },
    { "ignore", 0, "REGEX", "Leave out the stacks that have a matching function, gem or path" },
    { "hide", 0, "REGEX", "Leave out matching frames; their cost goes to their callers" },
    { "own", 0, "PATH",
      "Charge every cost to the nearest frame of your own code, or of the code in PATH",
      .is_value_optional = true },
    { "frames", 0, "KIND",
      "ruby, python, native, all, or mixed: all but the interpreter's plumbing",
      "mixed ruby python native all" },
    { "thread", 0, "REGEX", "Keep only the threads with a matching name, or with this id" },
    { "process", 0, "REGEX", "Keep only the processes with a matching name, or with this id" },
    { "label", 0, "NAME=REGEX", "Keep only the samples whose label has this value" },
    { "span", 0, "REGEX",
      "Keep only what happened inside the spans of this name, or of a matching one" },
    { "instance", 0, "N", "Of those spans, keep only one: the slowest, or the Nth slowest",
      "slowest" },
    { "allocators", 0, NULL, "Charge memory to the allocator's wrappers, not to their callers" },
    { 0 },
};

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

char *input_name(const char *path)
{
    char *real = recovery_is_window_folder(path) ? realpath(path, NULL) : NULL;
    char *name = memory_copy_string(file_base_name(real ? real : path));
    free(real);
    return name;
}

struct time_bounds input_bounds(const struct arguments *arguments)
{
    return (struct time_bounds){ arguments_text(arguments, "since", NULL),
                                 arguments_text(arguments, "until", NULL) };
}

static struct profile *load_part(const struct arguments *arguments, const char *path,
                                 const struct window_request *request, struct error *error)
{
    if (recovery_is_window_folder(path)) {
        recovery_save_windows(path);
        struct window_request watched = *request;
        watched.progress = progress_for_terminal();
        return window_sum_load(path, &watched, error);
    }
    bool is_cut = request->bounds.since || request->bounds.until;
    struct load_options options = { .binary = arguments_text(arguments, "binary", NULL),
                                    .prints_code = arguments_has(arguments, "asm"),
                                    .skips_events = request->skips_events && !is_cut };
    struct profile *profile = recovery_load(path, &options, error);
    if (!profile || !is_cut || time_cut_apply(profile, request->bounds, request->metric, error))
        return profile;
    error_prefix(error, "%s", name_of(path));
    profile_free(profile);
    return NULL;
}

static struct profile *open_part(const struct arguments *arguments, const char *path,
                                 const struct window_request *request, struct error *error)
{
    struct profile *profile = load_part(arguments, path, request, error);
    if (!profile)
        return NULL;
    holders_add_labels(profile);
    VECTOR_EACH(&profile->notes, note) {
        if (note->level == NOTE_WARNING)
            command_say("%s: %s", name_of(path), profile_string(profile, note->text));
    }
    return profile;
}

static struct profile *open_profile(const struct arguments *arguments, const char *path,
                                    bool skips_events, struct error *error)
{
    struct window_request request = { input_bounds(arguments),
                                      arguments_text(arguments, "metric", NULL), skips_events };
    return open_part(arguments, path, &request, error);
}

struct profile *input_open_part(const struct arguments *arguments, const char *path,
                                struct time_bounds bounds, const char *metric, struct error *error)
{
    return open_part(arguments, path, &(struct window_request){ bounds, metric }, error);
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
        profile = open_profile(arguments, path,
                               skips_events && !filters_find(&selection, FILTER_INSTANCE), error);
    if (profile) {
        profile = selection_consume(profile, &selection, error);
        if (!profile)
            error_prefix(error, "%s", name_of(path));
    }
    if (profile && profile->samples.count == 0 && profile->span_totals.count == 0 &&
        selection.filters.count > 0)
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
