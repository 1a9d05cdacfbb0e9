/* Windows are added from the newest back, so that its metrics, levels and sources are the ones that
 * count. */
#include "tool/analysis/window_sum.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "tool/analysis/merge.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/time_cut.h"
#include "tool/formats/load.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/store/window_files.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

enum { USUAL_MOST_EVENTS = 2000000 };

/* Notes that differ only in their numbers. */
struct note_kind {
    char *text;
    uint8_t level;
    const char *window; /* the newest that has it */
    int64_t count;
    bool varies;
};

struct summing {
    const struct window_request *request;
    struct time_range range;
    struct merger merger;
    struct profile *texts; /* the newest value of each fact that is a text */
    int64_t window_count;
    struct time_range uncut; /* of the windows that metrics without times come from */
    int64_t level_ns;        /* a window gives levels if it lasts until after this */
    int64_t peak_bytes;
    size_t file_count; /* that begin in the range */
    struct word_map skipped_of_thread;
    struct word_map later_start_of_recorder;
    struct word_map kind_of_note; /* an index, plus one */
    VECTOR(struct note_kind) notes;
    int64_t left_out_count;
    struct error left_out; /* why the first was */
};

static struct profile *load_window(const char *path, bool skips_events, struct time_range *extent,
                                   struct error *error)
{
    struct profile *window =
        load_file(path, &(struct load_options){ .skips_events = skips_events }, error);
    if (!window)
        return NULL;
    *extent = time_cut_extent(window);
    if (facts_find(window, FACT_WINDOW) && extent->start_ns && window->metrics.count > 0)
        return window;
    error_set(error, "%s has a window's name, but is not one", path);
    profile_free(window);
    return NULL;
}

/* A window is written after its end. A file's time before its start is not the real one. */
static bool may_end_after(const struct window_file *file, int64_t time_ns)
{
    enum { SLACK_SECONDS = 60 };
    struct stat status;
    return stat(file->path, &status) != 0 ||
           status.st_mtime < file->start_unix_ns / NS_PER_SECOND ||
           status.st_mtime >= time_ns / NS_PER_SECOND - SLACK_SECONDS;
}

/* Names give only milliseconds, and no end. That is in the newest window of one of the recorders.
 */
static bool find_extent(const window_file_list *files, bool needs_start, struct time_range *whole,
                        struct error *error)
{
    struct word_map is_read = { 0 };
    *whole = (struct time_range){ INT64_MAX, 0 };
    for (size_t i = files->count; i-- > 0;) {
        const struct window_file *file = &files->items[i];
        uint64_t *has_end = word_map_at(&is_read, file->recorder);
        if (*has_end)
            continue;
        struct time_range extent;
        *has_end = !may_end_after(file, whole->end_ns);
        struct profile *window = *has_end ? NULL : load_window(file->path, true, &extent, error);
        if (window && extent.end_ns > whole->end_ns)
            *whole = extent;
        *has_end |= window != NULL;
        profile_free(window);
    }
    word_map_free(&is_read);
    if (!whole->end_ns)
        return false;
    error->message[0] = '\0';
    struct time_range oldest = { files->items[0].start_unix_ns };
    if (needs_start)
        profile_free(load_window(files->items[0].path, true, &oldest, &(struct error){ 0 }));
    whole->start_ns = LESSER(whole->start_ns, GREATER(oldest.start_ns, 1));
    return true;
}

static void take_notes(struct summing *summing, struct profile *window, const char *path)
{
    VECTOR_EACH(&window->notes, note) {
        const char *text = profile_string(window, note->text);
        uint64_t words = 0;
        for (const char *next = text; *next; next++)
            words = strchr("0123456789.,", *next) ? words : hash_combine(words, (uint8_t)*next);
        uint64_t *index = word_map_at(&summing->kind_of_note, words);
        if (!*index)
            *index = VECTOR_PUSH(&summing->notes,
                                 (struct note_kind){ memory_copy_string(text), note->level,
                                                     file_base_name(path) }) +
                     1;
        struct note_kind *kind = &summing->notes.items[*index - 1];
        kind->varies |= strcmp(kind->text, text) != 0;
        kind->count++;
    }
    window->notes.count = 0;
    VECTOR_EACH(&window->facts, fact) {
        const char *name = profile_string(window, fact->name);
        if (fact->text && !facts_find(summing->texts, name))
            facts_set_text(summing->texts, name, profile_string(window, fact->text));
    }
}

/* What has no times cannot be cut, so it counts if most of the window does, or most of the range is
 * in it. */
static bool counts_whole(struct time_range range, struct time_range extent)
{
    int64_t inside_ns = time_range_length(time_range_overlap(range, extent));
    return inside_ns * 2 >= LESSER(time_range_length(extent), time_range_length(range));
}

/* As the agent thins a long run's: an event that stays carries the value of its thread's others. A
 * long wait is worth an event of its own. */
static void thin_events(struct summing *summing, struct profile *window)
{
    size_t most = summing->request->most_events ? summing->request->most_events : USUAL_MOST_EVENTS;
    size_t allowed = most / GREATER(summing->file_count, 1) + 1;
    if (window->events.count <= allowed)
        return;
    uint64_t step = (uint64_t)profile_total(window, window->timeline_metric) / allowed;
    size_t kept = 0;
    VECTOR_EACH(&window->events, event) {
        thread_id thread = window->samples.items[event->sample].thread;
        uint64_t *skipped =
            word_map_at(&summing->skipped_of_thread, window->threads.items[thread].tid);
        *skipped += (uint64_t)event->value;
        if (*skipped >= step) {
            window->events.items[kept++] =
                (struct event){ event->time_ns, (int64_t)*skipped, event->sample };
            *skipped = 0;
        }
    }
    window->events.count = kept;
}

/* Each window has its own peak, and that of a range is the highest. */
static bool replaces_peak(struct summing *summing, const struct profile *window, size_t metric)
{
    int64_t peak_bytes = profile_total(window, metric);
    if (peak_bytes <= summing->peak_bytes)
        return false;
    summing->peak_bytes = peak_bytes;
    struct profile *sum = summing->merger.sum;
    if (sum)
        time_cut_clear(sum, profile_find_metric(sum, metrics_name(window, metric)));
    return true;
}

static bool counts_metric(struct summing *summing, const struct profile *window, size_t metric,
                          struct time_range extent)
{
    if (time_cut_has_times(window, metric))
        return true;
    if (!counts_whole(summing->range, extent))
        return false;
    if (strcmp(metrics_name(window, metric), "peak_bytes") == 0)
        return replaces_peak(summing, window, metric);
    return !metrics_have(window, metric, METRIC_LEVEL) || extent.end_ns > summing->level_ns;
}

static bool add_window(struct summing *summing, struct profile *window, struct time_range extent,
                       const char *path, struct error *error)
{
    struct time_range inside = time_range_overlap(summing->range, extent);
    if (time_range_length(inside) == 0)
        return true;
    if (summing->merger.sum && !merger_accepts(&summing->merger, window))
        return error_set(error, "%s is of another mode than the later ones; --until reaches it",
                         path);
    if (time_range_length(inside) < time_range_length(extent))
        time_cut_timed(window, extent, inside);
    bool is_whole = counts_whole(summing->range, extent);
    if (is_whole && !summing->uncut.end_ns) {
        summing->uncut.end_ns = extent.end_ns;
        summing->level_ns = extent.start_ns + time_range_length(extent) / 2;
    }
    summing->uncut.start_ns = is_whole ? extent.start_ns : summing->uncut.start_ns;
    for (size_t metric = 0; metric < window->metrics.count; metric++) {
        if (!counts_metric(summing, window, metric, extent))
            time_cut_clear(window, metric);
    }
    time_cut_drop_empty(window);
    thin_events(summing, window);
    take_notes(summing, window, path);
    summing->window_count++;
    summing->merger.end_ns = inside.start_ns - summing->range.start_ns;
    return merger_add(&summing->merger, window, error);
}

static void visit_file(struct summing *summing, const struct window_file *file)
{
    /* A window ends where its recorder's next one begins, which is less than 1 ms after its name.
     */
    uint64_t *later = word_map_at(&summing->later_start_of_recorder, file->recorder);
    int64_t latest_end_ns = *later ? (int64_t)*later + NS_PER_MS : INT64_MAX;
    *later = file->start_unix_ns;
    struct time_range range = summing->range;
    if (file->start_unix_ns >= range.end_ns || latest_end_ns <= range.start_ns ||
        (latest_end_ns == INT64_MAX && !may_end_after(file, range.start_ns)))
        return;
    struct error error;
    struct time_range extent;
    struct profile *window =
        load_window(file->path, summing->request->skips_events, &extent, &error);
    if (window && summing->request->skips_events && extent.end_ns > range.start_ns &&
        (extent.start_ns < range.start_ns || extent.end_ns > range.end_ns)) {
        profile_free(window);
        window = load_window(file->path, false, &extent, &error);
    }
    /* One that has gone was removed by --keep, and the folder now begins later. */
    bool is_fine = window ? add_window(summing, window, extent, file->path, &error)
                          : access(file->path, F_OK) != 0;
    if (!is_fine && summing->left_out_count++ == 0)
        summing->left_out = error;
    profile_free(window);
}

static void note_uncut(const struct summing *summing, struct profile *sum)
{
    uint32_t shown;
    if (!metrics_choose(sum, summing->request->metric, &shown, &(struct error){ 0 }) ||
        memcmp(&summing->uncut, &summing->range, sizeof summing->range) == 0 ||
        (!summing->request->bounds.since && !summing->request->bounds.until))
        return;
    bool has_untimed = false;
    for (size_t metric = 0; metric < sum->metrics.count; metric++)
        has_untimed |= !time_cut_has_times(sum, metric);
    if (has_untimed && summing->uncut.end_ns)
        builder_note(sum, time_cut_has_times(sum, shown) ? NOTE_HINT : NOTE_WARNING,
                     "memory has no times inside a window, so its figures are of whole ones: %s, "
                     "from %s to %s",
                     units_time(time_range_length(summing->uncut)).text,
                     time_range_clock(summing->uncut.start_ns).text,
                     time_range_clock(summing->uncut.end_ns).text);
}

static void describe_sum(const struct summing *summing, struct profile *sum)
{
    facts_remove(sum, FACT_MERGED_RUNS);
    facts_remove(sum, FACT_WINDOW);
    VECTOR_EACH(&summing->texts->facts, fact)
        facts_set_text(sum, profile_string(summing->texts, fact->name),
                       profile_string(summing->texts, fact->text));
    facts_set_number(sum, FACT_STARTED, UNIT_COUNT, summing->range.start_ns);
    facts_set_number(sum, FACT_WALL, UNIT_NANOSECONDS, time_range_length(summing->range));
    facts_set_number(sum, FACT_WINDOWS, UNIT_COUNT, summing->window_count);
    VECTOR_EACH(&summing->notes, kind) {
        if (kind->count == summing->window_count && !kind->varies)
            builder_note(sum, kind->level, "%s", kind->text);
        else if (kind->count == 1)
            builder_note(sum, kind->level, "in %s: %s", kind->window, kind->text);
        else
            builder_note(sum, kind->level, "in %s windows, such as %s: %s",
                         units_count(kind->count).text, kind->window, kind->text);
    }
    if (summing->left_out_count)
        builder_note(
            sum, NOTE_WARNING, "%s %s left out: %s", units_count(summing->left_out_count).text,
            summing->left_out_count == 1 ? "window is" : "windows are", summing->left_out.message);
    note_uncut(summing, sum);
}

static struct profile *add_up(struct summing *summing, const window_file_list *files,
                              struct error *error)
{
    VECTOR_EACH(files, file)
        summing->file_count += file->start_unix_ns >= summing->range.start_ns &&
                               file->start_unix_ns < summing->range.end_ns;
    progress_function *progress = summing->request->progress;
    for (size_t i = files->count; i-- > 0;) {
        visit_file(summing, &files->items[i]);
        if (progress)
            progress(i ? "reading windows" : NULL,
                     LESSER((size_t)summing->window_count, summing->file_count),
                     summing->file_count);
    }
    struct profile *sum = summing->merger.sum;
    if (!sum && summing->left_out_count)
        *error = summing->left_out;
    else if (!sum)
        error_set(error, "nothing was recorded from %s to %s",
                  time_range_clock(summing->range.start_ns).text,
                  time_range_clock(summing->range.end_ns).text);
    if (!sum)
        return NULL;
    describe_sum(summing, sum);
    time_cut_drop_empty(sum);
    if (!merger_finish(&summing->merger, error))
        return NULL;
    summing->merger.sum = NULL;
    return sum;
}

struct profile *window_sum_load(const char *folder, const struct window_request *request,
                                struct error *error)
{
    window_file_list files = { 0 };
    struct summing summing = { .request = request, .texts = builder_create() };
    struct time_range whole;
    bool is_listed = window_files_list(folder, &files, error) &&
                     (files.count > 0 ||
                      error_set(error,
                                "%s is a folder with no windows of chiri record --every, so far; "
                                "name a profile, or add up several with chiri merge",
                                folder));
    struct profile *sum = NULL;
    if (is_listed && find_extent(&files, !request->bounds.since, &whole, error) &&
        time_range_resolve(request->bounds, whole, &summing.range, error))
        sum = add_up(&summing, &files, error);
    VECTOR_EACH(&summing.notes, kind)
        free(kind->text);
    VECTOR_FREE(&summing.notes);
    word_map_free(&summing.kind_of_note);
    word_map_free(&summing.skipped_of_thread);
    word_map_free(&summing.later_start_of_recorder);
    profile_free(summing.texts);
    merger_free(&summing.merger);
    window_files_free(&files);
    return sum;
}
