#include "tool/cli/page.h"

#include <string.h>

#include "tool/cli/input.h"
#include "tool/util/file.h"
#include "tool/views/html.h"

const struct option_spec page_options[] = {
    { "no-code", 0, NULL, "Leave source text and machine code out of the page" },
    { "source-map", 0, "OLD=NEW", "Look in the folder NEW for the sources that were in OLD" },
    { 0 },
};

static bool render(const struct arguments *arguments, const struct profile *profile,
                   struct html_options options, struct buffer *page, struct error *error)
{
    options.omits_code = arguments_has(arguments, "no-code");
    options.sources = sources_create(profile);
    bool is_valid = true;
    VECTOR_EACH(&arguments->options, option) {
        if (is_valid && strcmp(option->spec->name, "source-map") == 0)
            is_valid = sources_add_map(options.sources, option->value, error);
    }
    if (is_valid)
        html_render(page, profile, &options);
    sources_free(options.sources);
    return is_valid;
}

bool page_make(const struct arguments *arguments, const char *input, struct buffer *page,
               struct error *error)
{
    struct selection selection;
    struct profile *profile = NULL;
    if (input_selection(arguments, FRAMES_MIXED, &selection, error))
        profile = input_open(arguments, input, error);
    /* The page gets every frame, so that its reader can choose again. */
    struct selection whole = selection;
    whole.frames = FRAMES_ALL;
    whole.keeps_allocators = true;
    if (profile)
        profile = selection_consume(profile, &whole, error);
    struct html_options options = { .title = file_base_name(input), .selection = &selection };
    bool is_made = profile && render(arguments, profile, options, page, error);
    profile_free(profile);
    VECTOR_FREE(&selection.filters);
    return is_made;
}
