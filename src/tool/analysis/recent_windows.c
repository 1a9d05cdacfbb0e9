#include "tool/analysis/recent_windows.h"

#include <string.h>

#include "tool/analysis/merge.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/store/store.h"

enum { MOST_FILE_BYTES = 64 << 20 };

static void clear_levels(struct profile *profile)
{
    size_t width = profile->metrics.count;
    for (size_t i = 0; i < profile->sample_values.count; i++) {
        if (profile->metrics.items[i % width].flags & METRIC_LEVEL)
            profile->sample_values.items[i] = 0;
    }
}

static struct profile *load(const struct buffer *file, struct error *error)
{
    struct profile *profile = builder_create();
    if (store_read(file->bytes, file->size, profile, error))
        return profile;
    profile_free(profile);
    return NULL;
}

static void free_window(struct recent_window *window)
{
    buffer_free(&window->file);
    profile_free(window->profile);
}

const struct profile *recent_windows_add(struct recent_windows *recent, struct buffer file,
                                         struct error *error)
{
    struct recent_window window = { .file = file, .profile = load(&file, error) };
    if (!window.profile) {
        free_window(&window);
        return NULL;
    }
    window.wall_ns = facts_number(window.profile, FACT_WALL, 0);
    VECTOR_PUSH(&recent->windows, window);
    recent->file_bytes += file.capacity;
    while (recent->file_bytes > MOST_FILE_BYTES && recent->windows.count > 1) {
        struct recent_window *oldest = recent->windows.items;
        recent->file_bytes -= oldest->file.capacity;
        free_window(oldest);
        memmove(oldest, oldest + 1, --recent->windows.count * sizeof *oldest);
    }
    return window.profile;
}

static struct profile *sum_from(const struct recent_windows *recent, size_t first,
                                struct error *error)
{
    struct merger merger = { 0 };
    bool is_summed = true;
    for (size_t i = first; is_summed && i < recent->windows.count; i++) {
        const struct recent_window *window = &recent->windows.items[i];
        struct profile *profile = window->profile ? window->profile : load(&window->file, error);
        if (profile && i + 1 < recent->windows.count)
            clear_levels(profile);
        /* The first window may be from before the source had chosen its metrics. */
        if (profile && merger.sum && !merger_accepts(&merger, profile)) {
            merger_free(&merger);
            merger = (struct merger){ 0 };
        }
        is_summed = profile && merger_add(&merger, profile, error);
        if (!window->profile)
            profile_free(profile);
    }
    struct profile *sum = is_summed && merger_finish(&merger, error) ? merger.sum : NULL;
    if (sum) {
        facts_remove(sum, FACT_MERGED_RUNS);
        facts_remove(sum, FACT_WINDOW);
        merger.sum = NULL;
    }
    merger_free(&merger);
    return sum;
}

struct profile *recent_windows_sum(struct recent_windows *recent, int64_t span_ns,
                                   struct error *error)
{
    struct recent_window *windows = recent->windows.items;
    size_t first = recent->windows.count - 1;
    for (int64_t ns = windows[first].wall_ns;
         first > 0 && ns + windows[first - 1].wall_ns / 2 < span_ns;)
        ns += windows[--first].wall_ns;
    for (size_t i = 0; i < first; i++) {
        profile_free(windows[i].profile);
        windows[i].profile = NULL;
    }
    return sum_from(recent, first, error);
}

struct profile *recent_windows_sum_all(const struct recent_windows *recent, struct error *error)
{
    return sum_from(recent, 0, error);
}

void recent_windows_free(struct recent_windows *recent)
{
    VECTOR_EACH(&recent->windows, window)
        free_window(window);
    VECTOR_FREE(&recent->windows);
}
