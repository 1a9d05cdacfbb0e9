#include "tool/cli/page.h"

#include "tool/cli/input.h"
#include "tool/util/file.h"
#include "tool/views/html.h"

const struct option_spec page_options[] = {
    { "no-code", 0, NULL, "Leave source text and machine code out of the page" },
    { "source-map", 0, "OLD=NEW", "Look in the folder NEW for the sources that were in OLD" },
    { 0 },
};

bool page_render(const struct arguments *arguments, const char *input,
                 const struct profile *profile, const struct selection *selection,
                 function_id listed, struct buffer *page, struct error *error)
{
    struct sources *sources = input_sources(arguments, input, profile, error);
    if (!sources)
        return false;
    char *title = input_name(input);
    struct html_options options = { .title = title,
                                    .selection = selection,
                                    .listed = listed,
                                    .sources =
                                        arguments_has(arguments, "no-code") ? NULL : sources };
    html_render(page, profile, &options);
    free(title);
    size_t count;
    const char *withheld = sources_withheld(sources, &count);
    if (withheld)
        command_say(
            "the page lacks the text of %s%s, which nothing but the profile shows to be the "
            "program's source; if it is, give its folder as --source-map FOLDER=FOLDER",
            count > 1 ? "files such as " : "", withheld);
    sources_free(sources);
    return true;
}

bool page_make(const struct arguments *arguments, const char *input, struct buffer *page,
               struct error *error)
{
    struct selection selection;
    struct profile *profile = NULL;
    if (input_selection(arguments, FRAMES_MIXED, &selection, error))
        profile = input_open(arguments, input, error);
    /* The page gets every frame, so that its reader can choose again. */
    struct selection whole = selection_with_every_frame(selection);
    if (profile)
        profile = selection_consume(profile, &whole, error);
    bool is_made = profile && page_render(arguments, input, profile, &selection, 0, page, error);
    profile_free(profile);
    VECTOR_FREE(&selection.filters);
    return is_made;
}
