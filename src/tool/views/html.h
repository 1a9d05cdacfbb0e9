/* The HTML report: one page that holds the viewer and the profile, and asks nothing of a network.
 */
#ifndef TOOL_VIEWS_HTML_H
#define TOOL_VIEWS_HTML_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

/* What the page shows at first; its reader can change all of it. All zeroes is the default. */
struct html_options {
    const char *title;        /* the profile's file name; in a comparison, the later one's */
    const char *before_title; /* in a comparison, the earlier one's */
    const char *metric;       /* by name; NULL or an unknown name gives the profile's default */
    const char *frames;       /* "ruby", "native" or "all" */
};

/* These append the page to `page`. */
void html_render(struct buffer *page, const struct profile *profile,
                 const struct html_options *options);
/* A differential flame graph and tables, over the metrics that the profiles share by name and
 * unit. The caller has checked that they share one. */
void html_render_diff(struct buffer *page, const struct profile *before,
                      const struct profile *after, const struct html_options *options);

/* Hands the file to the user's browser, without waiting for that. False if there is none. */
bool html_open_in_browser(const char *path);

#endif
