#include "tool/formats/load.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "tool/formats/gzip.h"
#include "tool/formats/limits.h"
#include "tool/formats/unread.h"
#include "tool/formats/zstandard.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/symbols/elf_file.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

static void refuse_unknown(const struct format_input *input, struct error *error)
{
    if (input->size == 0) {
        error_set(error, "it is empty; check that the program that wrote it finished");
        return;
    }
    if (input->size >= 4 && memcmp(input->bytes, "\177ELF", 4) == 0) {
        error_set(error, "it is a program, not a profile; profile it with chiri record -- PROGRAM");
        return;
    }
    const char *packer = unread_packer(input);
    if (packer) {
        error_set(error,
                  "it is compressed with %s, and chiri unpacks only gzip and zstd; unpack it first",
                  packer);
        return;
    }
    static const char dump[] = "goroutine ";
    if (input->size > strlen(dump) && memcmp(input->bytes, dump, strlen(dump)) == 0) {
        error_set(error, "it is a dump of Go's stacks, not a profile; ask for goroutine?debug=1");
        return;
    }
    struct buffer start = { 0 };
    for (size_t i = 0; i < LESSER(input->size, 24); i++) {
        uint8_t byte = input->bytes[i];
        buffer_format(&start, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    struct buffer names = { 0 };
    format_list(false, &names);
    error_set(error, "unknown format: from byte 0 it reads \"%s\"; chiri reads %s", start.bytes,
              names.bytes);
    buffer_free(&names);
    buffer_free(&start);
}

/* Points `input` at the contents proper, which may be in `storage`. */
static const struct format *detect(struct format_input *input, struct buffer *storage,
                                   struct error *error)
{
    text_decode(&input->bytes, &input->size, storage);
    const struct format *format = format_detect(input);
    if (!format)
        refuse_unknown(input, error);
    else if (format->refusal)
        error_set(error, "%s", format->refusal);
    return format && !format->refusal ? format : NULL;
}

static struct profile *load_plain(struct format_input input, struct error *error)
{
    struct buffer storage = { 0 };
    const struct format *format = detect(&input, &storage, error);
    struct profile *profile = builder_create();
    bool is_read = format && format->read(&input, profile, error);
    if (is_read && strcmp(format->name, "chiri") != 0)
        facts_set_text(profile, FACT_FORMAT, format->name);
    buffer_free(&storage);
    if (is_read && builder_finish(profile, error))
        return profile;
    profile_free(profile);
    return NULL;
}

/* The start is looked at first, so that what is no profile is refused before it fills memory. */
static bool expand(const void *bytes, size_t size, struct buffer *plain, struct error *error)
{
    __typeof__(gzip_expand) *unpack = gzip_detect(bytes, size) ? gzip_expand : zstandard_expand;
    if (!unpack(bytes, size, LIMIT_DETECTION_BYTES, plain, error))
        return false;
    if (plain->size <= LIMIT_DETECTION_BYTES)
        return true;
    struct format_input start = { plain->bytes, plain->size };
    struct buffer storage = { 0 };
    bool is_known = detect(&start, &storage, error);
    buffer_free(&storage);
    buffer_resize(plain, 0);
    if (!is_known || !unpack(bytes, size, LIMIT_STREAM_BYTES, plain, error))
        return false;
    return plain->size <= LIMIT_STREAM_BYTES ||
           error_set(error,
                     "it decompresses to more than the limit of %zu MiB; unpack it first, or "
                     "record a shorter run",
                     LIMIT_STREAM_BYTES >> 20);
}

static bool check_binary(const char *path, struct error *error)
{
    struct elf_file *file = elf_file_open(path);
    if (!file)
        return error_set(error, "cannot use %s for --binary: %s", path,
                         errno == ENOEXEC ? "it is not a 64-bit ELF file" : strerror(errno));
    elf_file_close(file);
    return true;
}

struct profile *load_bytes(const void *bytes, size_t size, const struct load_options *options,
                           struct error *error)
{
    static const struct load_options defaults;
    options = options ? options : &defaults;
    if (!gzip_detect(bytes, size) && !zstandard_detect(bytes, size))
        return load_plain((struct format_input){ size ? bytes : "", size, options }, error);
    struct buffer plain = { 0 };
    struct profile *profile = NULL;
    if (expand(bytes, size, &plain, error))
        profile = load_plain((struct format_input){ plain.bytes, plain.size, options }, error);
    buffer_free(&plain);
    return profile;
}

struct profile *load_file(const char *path, const struct load_options *options, struct error *error)
{
    if (options && options->binary && !check_binary(options->binary, error))
        return NULL;
    bool is_standard_input = strcmp(path, "-") == 0;
    struct stat status;
    bool is_regular = (is_standard_input ? fstat(0, &status) : stat(path, &status)) == 0 &&
                      S_ISREG(status.st_mode);
    struct load_options dated = options ? *options : (struct load_options){ 0 };
    struct timespec written = is_regular ? status.st_mtim : (struct timespec){ time(NULL) + 1 };
    dated.written_ns = GREATER(written.tv_sec * NS_PER_SECOND + written.tv_nsec, 1);
    struct buffer contents = { 0 };
    struct profile *profile = NULL;
    if (file_read(path, is_regular ? LIMIT_FILE_BYTES : LIMIT_STREAM_BYTES, &contents, error)) {
        profile = load_bytes(contents.bytes, contents.size, &dated, error);
        if (!profile)
            error_prefix(error, "%s", is_standard_input ? "standard input" : path);
    }
    buffer_free(&contents);
    return profile;
}
