/* The HTML report: one page that holds the viewer and the profile, and asks nothing of a network.
 */
#ifndef TOOL_VIEWS_HTML_H
#define TOOL_VIEWS_HTML_H

#include "tool/analysis/selection.h"
#include "tool/disasm/sources.h"
#include "tool/util/buffer.h"

/* What the page shows at first; its reader can change all of it. All zeroes is the default. */
struct html_options {
    const char *title;        /* the profile's file name; in a comparison, the later one's */
    const char *before_title; /* in a comparison, the earlier one's */
    const char *metric;       /* by name; NULL or an unknown name gives the profile's default */
    /* The reader's choice of frames and allocators; or NULL. For them to be switched in the page,
     * pass a profile that has them all. Its filters are only named: the caller has applied them. */
    const struct selection *selection;
    struct sources *sources; /* the profile's; NULL for a page without code */
    function_id listed;      /* the page opens at this function's source; or 0 */
    bool normalizes;         /* a comparison scales the earlier profile to the later one's total */
};

/* These append the page to `page`. */
void html_render(struct buffer *page, const struct profile *profile,
                 const struct html_options *options);
/* A differential flame graph and tables, over the metrics that the profiles share by name and
 * unit. The caller has checked that they share one. They are selections from `sources`, the earlier
 * first. */
void html_render_diff(struct buffer *page, const struct profile *const profiles[2],
                      const struct profile *const sources[2], const struct html_options *options);

/* Hands the file to the user's browser, without waiting for that. False if there is none. */
bool html_open_in_browser(const char *path);

#endif
