#include "tool/views/html.h"

#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/pattern.h"
#include "tool/formats/gzip.h"
#include "tool/util/escape.h"
#include "tool/util/json_writer.h"
#include "tool/views/html_assets.h"
#include "tool/views/html_data.h"
#include "tool/views/html_listings.h"

/* The policy makes the browser itself refuse any request that the page might make. */
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n"
    "<link rel=\"icon\" href=\"data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' "
    "viewBox='0 0 16 16'%3E%3Cpath fill='%23e5594f' d='M0 1h16v4H0z'/%3E%3Cpath fill='%23eea236' "
    "d='M0 6h11v4H0z'/%3E%3Cpath fill='%233fa7b3' d='M0 11h6v4H0z'/%3E%3C/svg%3E\">\n";

static void add_base64(struct buffer *page, const struct buffer *input)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < input->size; i += 3) {
        uint8_t bytes[3] = { 0 };
        size_t count = LESSER(input->size - i, sizeof bytes);
        memcpy(bytes, input->bytes + i, count);
        uint32_t bits = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
        char group[4];
        for (size_t j = 0; j < sizeof group; j++)
            group[j] = j <= count ? digits[bits >> (18 - 6 * j) & 63] : '=';
        buffer_add(page, group, sizeof group);
    }
}

/* The members that do not belong to one profile. */
static void add_start(struct buffer *json, const struct profile *profile,
                      const struct html_options *options)
{
    struct selection selection = options->selection ? *options->selection : (struct selection){ 0 };
    int metric = options->metric ? profile_find_metric(profile, options->metric) : -1;
    json_add_text(json, "version", CHIRI_VERSION);
    json_add_text(json, "bracketedNames", pattern_bracketed_names);
    json_open_array(json, "categories");
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        json_add_text(json, NULL, language_category_name(profile, category));
    json_close_array(json);
    const struct language *language = language_of_profile(profile);
    json_open_object(json, "language");
    json_add_text(json, "name", language->name);
    json_add_text(json, "keyword", language->keyword);
    json_add_text(json, "otherFrames", language->other_frames);
    json_add_text(json, "builtIn", language->built_in);
    json_add_text(json, "fileBody", language->file_body);
    json_add_text(json, "folderFile", language->folder_file ? language->folder_file : "");
    json_close_object(json);
    json_open_object(json, "start");
    json_add_text(json, "frames", selection_frames_word(selection.frames));
    json_add_bool(json, "allocators", selection.keeps_allocators);
    if (options->listed) {
        json_add_text(json, "tab", "source");
        json_add_integer(json, "selected", options->listed);
    }
    if (profile->metrics.count > 0)
        html_data_add_text(
            json, "metric",
            metrics_name(profile, metric < 0 ? profile->default_metric : (size_t)metric));
    json_close_object(json);
    json_add_bool(json, "normalizes", options->normalizes);
    json_open_array(json, "filters");
    VECTOR_EACH(&selection.filters, filter) {
        char *text = memory_format("--%s%s%s", filter_names[filter->kind],
                                   filter->kind != FILTER_OWN ? " "
                                   : *filter->pattern         ? "="
                                                              : "",
                                   filter->pattern);
        html_data_add_text(json, NULL, text);
        free(text);
    }
    json_close_array(json);
}

static void add_data(struct buffer *page, const struct html_run *runs, size_t run_count,
                     const struct html_options *options)
{
    struct html_data data = { 0 };
    json_open_object(&data.json, NULL);
    add_start(&data.json, runs[0].profile, options);
    json_open_array(&data.json, "profiles");
    for (size_t i = 0; i < run_count; i++)
        html_data_add_run(&data, &runs[i]);
    json_close_array(&data.json);
    json_open_object(&data.json, "listings");
    if (run_count == 1 && options->sources)
        html_listings_add(&data.json, runs[0].profile, options->sources);
    json_close_object(&data.json);
    json_close_object(&data.json);
    buffer_add_byte(&data.json, 0);
    buffer_add(&data.json, data.columns.bytes, data.columns.size);
    struct buffer packed = { 0 };
    gzip_compress(data.json.bytes, data.json.size, &packed);
    add_base64(page, &packed);
    buffer_free(&packed);
    buffer_free(&data.json);
    buffer_free(&data.columns);
}

static void render(struct buffer *page, const struct html_run *runs, size_t run_count,
                   const struct html_options *options)
{
    buffer_add_string(page, page_start);
    buffer_add_string(page, "<title>");
    for (size_t i = run_count; i-- > 0;) {
        escape_markup(page, runs[i].title);
        buffer_add_string(page, i ? " &rarr; " : " &middot; chiri");
    }
    buffer_format(page, "</title>\n<style>\n%s</style>\n", (const char *)html_styles);
    buffer_add_string(page, "<body>\n<p class=\"placeholder\">Opening the profile&hellip;"
                            "<noscript>That needs JavaScript.</noscript></p>\n"
                            "<script id=\"profile\" type=\"text/plain\">");
    add_data(page, runs, run_count, options);
    buffer_format(page, "</script>\n<script type=\"module\">\n%s</script>\n</html>\n",
                  (const char *)html_script);
}

static const char *title_or(const char *title, const char *otherwise)
{
    if (title && strcmp(title, "-") == 0)
        return "standard input";
    return title ? title : otherwise;
}

void html_render(struct buffer *page, const struct profile *profile,
                 const struct html_options *options)
{
    struct html_run run = { .profile = profile, .title = title_or(options->title, "profile") };
    for (; run.metric_count < profile->metrics.count; run.metric_count++)
        run.metrics[run.metric_count] = run.metric_count;
    render(page, &run, 1, options);
}

void html_render_diff(struct buffer *page, const struct profile *const profiles[2],
                      const struct profile *const sources[2], const struct html_options *options)
{
    const struct profile *before = profiles[0];
    const struct profile *after = profiles[1];
    struct html_run runs[] = {
        { .profile = after, .source = sources[1], .title = title_or(options->title, "after") },
        { .profile = before,
          .source = sources[0],
          .title = title_or(options->before_title, "before") },
    };
    for (size_t metric = 0; metric < after->metrics.count; metric++) {
        int other = profile_find_metric(before, metrics_name(after, metric));
        if (other < 0 || strcmp(metrics_unit(before, other), metrics_unit(after, metric)) != 0)
            continue;
        runs[0].metrics[runs[0].metric_count++] = metric;
        runs[1].metrics[runs[1].metric_count++] = other;
    }
    render(page, runs, COUNT_OF(runs), options);
}
