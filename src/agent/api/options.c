#include "agent/api/options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/api/failure.h"

enum {
    HIGHEST_RATE_HZ = 20000,
    FIRST_OPTIONS_BYTES = offsetof(struct chiri_options, flags) + sizeof(uint64_t),
    LARGEST_OPTIONS_BYTES = 4096,
    KNOWN_FLAGS = CHIRI_EXACT | CHIRI_EMBED_SOURCE | CHIRI_PAUSED,
};

/* In the order of enum meter, enum sample_source and enum call_clock. */
static const char *const modes[] = { "cpu", "wall", "heap", "objects", "calls", NULL };
static const char *const sources[] = { "auto", "perf", "timer", NULL };
static const char *const clocks[] = { "wall", "process", "thread", "cycles", NULL };

static bool find_choice(const char *const *choices, const char *name, size_t length,
                        uint32_t *position)
{
    for (*position = 0; choices[*position]; ++*position) {
        if (strlen(choices[*position]) == length && memcmp(choices[*position], name, length) == 0)
            return true;
    }
    return false;
}

static bool read_choice(const char *const *choices, const char *name, uint32_t *position)
{
    return !name || find_choice(choices, name, strlen(name), position);
}

static int read_modes(const char *list, struct recording_settings *settings)
{
    settings->meters = 0;
    for (const char *name = list;; name++) {
        size_t length = strcspn(name, ",");
        uint32_t meter;
        if (!find_choice(modes, name, length, &meter))
            return failure_join(EINVAL, "modes takes cpu, wall, heap, objects or calls, not \"",
                                list, "\"", NULL);
        if (!settings->meters)
            settings->first_meter = meter;
        settings->meters |= METER_BIT(meter);
        name += length;
        if (!*name)
            break;
    }
    if (settings->meters > METER_BIT(METER_CALLS))
        return failure_set(EINVAL, "calls cannot be recorded with another mode; record each alone");
    return 0;
}

static int copy_known_fields(const struct chiri_options *given, struct chiri_options *options)
{
    *options = (struct chiri_options)CHIRI_OPTIONS_INIT;
    if (!given)
        return 0;
    if (given->size < FIRST_OPTIONS_BYTES || given->size > LARGEST_OPTIONS_BYTES)
        return failure_set(EINVAL, "the options' size is wrong; begin with CHIRI_OPTIONS_INIT");
    memcpy(options, given, LESSER(given->size, sizeof *options));
    bool is_newer = options->flags & ~(uint64_t)KNOWN_FLAGS;
    for (size_t i = sizeof *options; i < given->size; i++)
        is_newer |= ((const char *)given)[i] != 0;
    return is_newer ? failure_set(E2BIG, "an option is set that this libchiri, " CHIRI_VERSION
                                         ", does not know; leave it 0, or update the library")
                    : 0;
}

int options_read(const struct chiri_options *given, struct chiri_options *options,
                 struct recording_settings *settings)
{
    *settings = recording_default_settings();
    int failure = copy_known_fields(given, options);
    if (failure || (options->modes && (failure = read_modes(options->modes, settings))))
        return failure;
    if (!read_choice(sources, options->source, &settings->source))
        return failure_set(EINVAL, "source takes auto, perf or timer");
    if (!read_choice(clocks, options->clock, &settings->call_clock))
        return failure_set(EINVAL, "clock takes wall, process, thread or cycles");
    if (options->frequency_hz < 0 || options->frequency_hz > HIGHEST_RATE_HZ)
        return failure_set(EINVAL, "frequency_hz takes 1 to 20000, or 0 for the default");
    if (options->interval < 0 || options->interval > INT32_MAX)
        return failure_set(EINVAL, "interval takes 1 to 2147483647, or 0 for the default");
    if (options->frequency_hz)
        settings->period_ns = NS_PER_SECOND / options->frequency_hz;
    settings->interval = options->interval;
    settings->is_exact = options->flags & CHIRI_EXACT;
    settings->embeds_source = options->flags & CHIRI_EMBED_SOURCE;
    return 0;
}

/* Returns 0 or an errno. Afterwards the path is as file_absolute_path() gives it to the command. */
static int resolve(const char *path, char absolute[static PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    if (name - path >= PATH_MAX)
        return ENAMETOOLONG;
    text_copy(folder, slash ? (size_t)(name - path) + 1 : sizeof folder, slash ? path : ".");
    if (!realpath(folder, absolute))
        return errno;
    bool is_writable = faccessat(AT_FDCWD, absolute, W_OK | X_OK, AT_EACCESS) == 0;
    int refusal = errno;

    struct text text = { .bytes = absolute, .capacity = PATH_MAX, .size = strlen(absolute) };
    text_add(&text, text.size > 1 ? "/" : "");
    text_add(&text, name);
    if (text.is_cut || strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    struct stat status;
    if (stat(absolute, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : 0;
    return is_writable ? 0 : refusal;
}

int options_find_output(const char *path, char absolute[static PATH_MAX])
{
    if (!path || !*path)
        return failure_set(EINVAL, "the profile's path is empty; name a file");
    int failure = resolve(path, absolute);
    return failure ? failure_join(failure, "cannot write ", path, ": ", failure_describe(failure),
                                  "; name a file in a folder that you can write to", NULL)
                   : 0;
}
