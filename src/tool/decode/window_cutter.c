#include "tool/decode/window_cutter.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/decode/finalize.h"
#include "tool/decode/held_files.h"
#include "tool/store/store.h"
#include "tool/store/window_files.h"
#include "tool/util/file.h"

#define POSITION_FILE "position"
#define NEW_POSITION_FILE "position.new"

enum {
    LARGEST_POSITION_BYTES = 1 << 30,
    /* The output folder is listed only each time this share of its size has been added. */
    TRIM_SHARE = 64,
};

/* In its file, the places in the spools follow. */
struct position {
    struct window window; /* the open one */
    int64_t recorder;     /* in the names of the files */
};

struct window_cutter {
    struct decoder *decoder;
    struct position position;
    struct buffer saved; /* as its file has it, or would */
    int64_t room_bytes;  /* in the output folder, until it is listed again */
};

static bool write_position(const struct window_cutter *cutter, const char *folder)
{
    int file = recording_open_file(folder, NEW_POSITION_FILE, O_RDWR | O_CREAT | O_TRUNC);
    if (file < 0)
        return false;
    bool is_written =
        write(file, cutter->saved.bytes, cutter->saved.size) == (ssize_t)cutter->saved.size;
    close(file);
    int directory = recording_open_file(folder, ".", O_PATH);
    is_written =
        is_written && renameat(directory, NEW_POSITION_FILE, directory, POSITION_FILE) == 0;
    close(directory);
    return is_written;
}

static void keep_position(struct window_cutter *cutter)
{
    buffer_free(&cutter->saved);
    buffer_add(&cutter->saved, &cutter->position, sizeof cutter->position);
    spool_stream_save(decoder_stream(cutter->decoder), &cutter->saved);
}

void window_cutter_reopen(struct window_cutter *cutter)
{
    struct cursor bytes = cursor_over(cutter->saved.bytes, cutter->saved.size);
    cursor_read(&bytes, &cutter->position, sizeof cutter->position);
    spool_stream_restore(decoder_stream(cutter->decoder), bytes);
}

struct window_cutter *window_cutter_open(const char *folder, const struct recording *recording)
{
    struct window_cutter *cutter = memory_allocate(1, sizeof *cutter);
    cutter->decoder = decoder_create();
    char *path = memory_format("%s/" POSITION_FILE, folder);
    if (file_read(path, LARGEST_POSITION_BYTES, &cutter->saved, &(struct error){ 0 }) &&
        cutter->saved.size >= sizeof cutter->position) {
        window_cutter_reopen(cutter);
    } else {
        cutter->position =
            (struct position){ .window = { .number = 1,
                                           .start_ns = recording->start_ns,
                                           .start_unix_ns = recording->start_unix_ns },
                               .recorder = getpid() };
        keep_position(cutter);
        write_position(cutter, folder);
    }
    free(path);
    return cutter;
}

void window_cutter_free(struct window_cutter *cutter)
{
    if (!cutter)
        return;
    decoder_free(cutter->decoder);
    buffer_free(&cutter->saved);
    free(cutter);
}

struct decoder *window_cutter_decoder(struct window_cutter *cutter)
{
    return cutter->decoder;
}

bool window_cutter_read(struct window_cutter *cutter, const char *folder,
                        const struct recording *recording, bool is_last, struct profile *profile,
                        struct error *error)
{
    struct window *window = &cutter->position.window;
    window->is_last = is_last;
    return decoder_read_window(cutter->decoder, folder, recording, window, profile, error);
}

char *window_cutter_save(struct window_cutter *cutter, const struct recording *recording,
                         const struct profile *profile, struct error *error)
{
    struct buffer file = { 0 };
    store_encode(profile, &file);
    char *path = window_files_path(recording->output, cutter->position.window.start_unix_ns,
                                   (uint32_t)cutter->position.recorder);
    mkdir(recording->output, S_IRWXU);
    bool is_saved = file_write(path, file.bytes, file.size, 0, error);
    cutter->room_bytes -= (int64_t)file.size;
    if (cutter->room_bytes < 0) {
        int64_t keep_bytes = recording->settings.keep_bytes;
        cutter->room_bytes = keep_bytes / TRIM_SHARE;
        window_files_trim(recording->output, keep_bytes - cutter->room_bytes);
    }
    buffer_free(&file);
    if (is_saved)
        return path;
    free(path);
    return NULL;
}

/* The clock of the spools stands still while the machine is suspended. */
static int64_t unix_time_of_end(const struct window *window)
{
    int64_t counted_ns = window->start_unix_ns + (window->end_ns - window->start_ns);
    int64_t true_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - window->end_ns);
    return true_ns - counted_ns > NS_PER_SECOND ? true_ns : counted_ns;
}

static void release_files(const struct spool_stream *stream, const char *folder,
                          struct recording *shared)
{
    thread_list living = { 0 };
    VECTOR_EACH(&stream->spools, spool) {
        if (!(*spool)->is_finished && (*spool)->owner)
            VECTOR_PUSH(&living, (*spool)->owner);
    }
    /* Whoever loads one of them again must hand it over again. */
    if (held_files_release_unused(folder, &living)) {
        for (size_t i = 0; i < RECORDING_HANDED_FILES; i++)
            shared->handed_files[i] = 0;
    }
    VECTOR_FREE(&living);
}

void window_cutter_close(struct window_cutter *cutter, const char *folder, struct recording *shared)
{
    struct window *window = &cutter->position.window;
    window->number++;
    window->start_unix_ns = unix_time_of_end(window);
    window->start_ns = window->end_ns;
    keep_position(cutter);
    bool is_written = write_position(cutter, folder);
    spool_stream_remove_finished(decoder_stream(cutter->decoder), folder, shared);
    /* On a full disk, that has made room. */
    if (!is_written)
        write_position(cutter, folder);
    release_files(decoder_stream(cutter->decoder), folder, shared);
}
