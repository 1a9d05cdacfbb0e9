#include "tool/decode/finalize.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/decode/account.h"
#include "tool/decode/image.h"
#include "tool/disasm/capture.h"
#include "tool/model/builder.h"
#include "tool/util/buffer.h"

typedef VECTOR(uint32_t) number_list;

static void report(const struct finalize *finalize, const char *stage, size_t done, size_t total)
{
    if (finalize->progress)
        finalize->progress(stage, done, total);
}

static void add_metrics(struct finalize *finalize)
{
    const struct recording_settings *settings = &finalize->recording->settings;
    for (uint32_t i = 0; i < METER_COUNT; i++) {
        const struct mode *mode = mode_of_meter((settings->first_meter + i) % METER_COUNT);
        if (!mode || !(settings->meters & METER_BIT(mode->meter)))
            continue;
        for (size_t m = 0; m < MODE_MAX_METRICS && mode->metrics[m].name; m++) {
            const struct mode_metric *metric = &mode->metrics[m];
            finalize->metrics[mode->meter][m] =
                builder_metric(finalize->profile, metric->name, metric->unit,
                               settings->is_exact ? metric->exact_flags : metric->flags);
        }
    }
}

static void choose_timeline(struct finalize *finalize)
{
    static const enum meter sampled[] = { METER_CPU, METER_WALL, METER_EVENT };
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        if (finalize->recording->settings.meters & METER_BIT(sampled[i])) {
            finalize->timeline_meter = sampled[i];
            finalize->profile->timeline_metric = finalize->metrics[sampled[i]][0];
        }
    }
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool list_spools(const char *folder, number_list *numbers, struct error *error)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return error_set(error,
                         "cannot read the samples in %s: %s; if the program empties that folder, "
                         "set TMPDIR to another",
                         folder, strerror(errno));
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, SPOOL_FILE_PREFIX, strlen(SPOOL_FILE_PREFIX)) == 0)
            VECTOR_PUSH(numbers, strtoul(entry->d_name + strlen(SPOOL_FILE_PREFIX), NULL, 10));
    }
    closedir(directory);
    VECTOR_SORT(numbers, ascending);
    return true;
}

static bool read_more(int descriptor, struct buffer *bytes, uint64_t end)
{
    while (bytes->size < end) {
        ssize_t count =
            read(descriptor, buffer_reserve(bytes, end - bytes->size), end - bytes->size);
        if (count <= 0)
            return false;
        buffer_resize(bytes, bytes->size + count);
    }
    return true;
}

/* A copy, since the process may still be writing. Going on until the spool has stopped growing
 * makes it hold all that its earlier parts refer to. */
static void copy_spool(int descriptor, struct buffer *bytes)
{
    enum { ATTEMPTS = 4 };
    struct stat status;
    struct spool_header header;
    for (int attempt = 0; attempt < ATTEMPTS && fstat(descriptor, &status) == 0; attempt++) {
        if (pread(descriptor, &header, sizeof header, 0) != sizeof header ||
            header.used <= bytes->size ||
            !read_more(descriptor, bytes, LESSER(header.used, (uint64_t)status.st_size)))
            return;
    }
}

static void read_spool(struct finalize *finalize, uint32_t number)
{
    char *path = memory_format("%s/" SPOOL_FILE_PREFIX "%u", finalize->folder, number);
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct buffer bytes = { 0 };
    if (descriptor >= 0) {
        posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
        copy_spool(descriptor, &bytes);
        close(descriptor);
    }
    /* One that is empty was never begun: its process died, or has counted itself as lost. */
    if (descriptor < 0 || (bytes.size > 0 && !image_read(finalize, bytes.bytes, bytes.size)))
        finalize->damaged_items++;
    buffer_free(&bytes);
    free(path);
}

bool finalize_folder(const char *folder, const struct recording *recording, struct profile *profile,
                     progress_function *progress, struct error *error)
{
    number_list numbers = { 0 };
    if (!list_spools(folder, &numbers, error))
        return false;
    struct finalize finalize = {
        .recording = recording,
        .folder = folder,
        .profile = profile,
        .symbolizer = symbolizer_create(profile),
        .progress = progress,
        .timeline_meter = METER_COUNT,
    };
    add_metrics(&finalize);
    choose_timeline(&finalize);
    for (size_t i = 0; i < numbers.count; i++) {
        report(&finalize, "reading processes", i, numbers.count);
        read_spool(&finalize, numbers.items[i]);
    }
    READERS_CALL(finish, &finalize);
    report(&finalize, "storing code and lines", 0, 0);
    capture_code(profile, finalize.symbolizer);
    bool is_finished = builder_finish(profile, error);
    if (is_finished) {
        account_for_recording(&finalize);
        capture_sources(profile, recording->settings.embeds_source);
        builder_drop_indexes(profile);
    }
    report(&finalize, NULL, 0, 0);

    symbolizer_free(finalize.symbolizer);
    VECTOR_EACH(&finalize.images, image)
        free(*image);
    VECTOR_FREE(&finalize.images);
    word_map_free(&finalize.image_of_number);
    word_map_free(&finalize.last_image_of_pid);
    VECTOR_FREE(&numbers);
    return is_finished;
}
