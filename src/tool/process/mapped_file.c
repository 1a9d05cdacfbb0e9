#include "tool/process/mapped_file.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "tool/disasm/capture.h"
#include "tool/model/builder.h"
#include "tool/util/file.h"
#include "tool/util/project.h"

enum { MOST_LISTED = 3 };

struct mapped_file *mapped_files_add(struct mapped_files *files, const char *path)
{
    struct mapped_file *file = arena_allocate(&files->arena, sizeof *file);
    file->number = (uint32_t)VECTOR_PUSH(&files->files, file) + 1;
    file->path = arena_copy(&files->arena, path, strlen(path));
    return file;
}

struct mapped_file *mapped_files_get(struct mapped_files *files, const char *path,
                                     struct build_id build_id, uint64_t inode)
{
    struct profile *profile = files->profile;
    char *hexadecimal = build_id_text(build_id);
    string_id path_id = builder_string(profile, path);
    uint64_t *number =
        word_map_at(&files->by_identity, word_pair(path_id, builder_string(profile, hexadecimal)));
    free(hexadecimal);
    if (!*number) {
        struct mapped_file *file = mapped_files_add(files, path);
        *number = file->number;
        file->inode = inode;
        file->build_id.size = build_id.size;
        if (build_id.size)
            file->build_id.bytes = arena_copy(&files->arena, build_id.bytes, build_id.size);
    }
    return files->files.items[*number - 1];
}

static bool is_program(const char *path)
{
    const char *name = file_base_name(path);
    const char *suffix = strstr(name, ".so");
    return *name != '[' && !(suffix && (!suffix[3] || suffix[3] == '.'));
}

struct mapped_file *mapped_files_apply_binary(struct mapped_files *files)
{
    const char *binary = files->program;
    struct mapped_file *chosen = NULL;
    for (size_t i = 0; binary && i < files->files.count; i++) {
        struct mapped_file *file = files->files.items[i];
        bool is_namesake = strcmp(file_base_name(file->path), file_base_name(binary)) == 0;
        if (is_namesake || (!chosen && is_program(file->path)))
            chosen = file;
        if (is_namesake)
            break;
    }
    if (chosen) {
        char *path = file_absolute_path(binary);
        chosen->path = arena_copy(&files->arena, path, strlen(path));
        chosen->is_replaced = true;
        free(path);
    }
    return chosen;
}

/* The symbolizer's warning about a missing file is meant for a recording, so it is taken back. */
static struct binary *try_binary(struct mapped_files *files, const struct mapped_file *file,
                                 const void *image, size_t image_size)
{
    struct binary_identity identity = {
        .path = file->path,
        .build_id = image ? NULL : file->build_id.bytes,
        .build_id_size = image ? 0 : file->build_id.size,
        .image = image,
        .image_size = image_size,
        .is_executable = is_program(file->path),
    };
    size_t note_count = files->profile->notes.count;
    struct binary *binary = symbolizer_binary(files->symbolizer, &identity);
    binary_open(binary);
    if (binary->file)
        return binary;
    files->profile->notes.count = note_count;
    return NULL;
}

/* perf record keeps a copy of each file that had samples. */
static struct binary *try_perf_cache(struct mapped_files *files, const struct mapped_file *file)
{
    const char *home = getenv("HOME");
    if (!home || file->build_id.size < 2)
        return NULL;
    char *id = build_id_text(file->build_id);
    char *path = memory_format("%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2,
                               strcmp(file->path, "[vdso]") == 0 ? "vdso" : "elf");
    struct elf_file *copy = elf_file_open(path);
    struct binary *binary = NULL;
    if (copy && build_id_equal(copy->build_id, file->build_id))
        binary = try_binary(files, file, copy->contents.start, cursor_left(&copy->contents));
    elf_file_close(copy);
    free(path);
    free(id);
    return binary;
}

struct cursor own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return cursor_over(
        header, header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0);
}

static struct binary *try_own_vdso(struct mapped_files *files, const struct mapped_file *file)
{
    if (strcmp(file->path, "[vdso]") != 0)
        return NULL;
    struct cursor image = own_vdso();
    struct elf_file *own = elf_file_from_image(image.start, cursor_left(&image));
    bool is_same = own && (!file->build_id.size || build_id_equal(own->build_id, file->build_id));
    elf_file_close(own);
    return is_same ? try_binary(files, file, image.start, cursor_left(&image)) : NULL;
}

/* Without a build id there is no proof, but there may be signs. */
static void warn_if_suspect(struct mapped_files *files, const struct mapped_file *file)
{
    const struct elf_file *elf = file->binary->file;
    struct stat status;
    if (file->build_id.size || file->is_replaced || !elf->path || stat(elf->path, &status) != 0)
        return;
    bool is_newer = files->written_ns && elf->modified_ns > files->written_ns;
    if (is_newer || (file->inode && file->inode != status.st_ino))
        builder_note(files->profile, NOTE_WARNING,
                     "%s %s, so its names may be wrong; record again%s", file->path,
                     is_newer ? "is newer than the profile"
                              : "is not the file that ran, or is a copy",
                     is_program(file->path) ? ", or give the one that ran with --binary" : "");
}

const struct elf_file *mapped_file_open(struct mapped_files *files, struct mapped_file *file)
{
    if (!file->is_open) {
        file->is_open = true;
        if (!files->symbolizer)
            files->symbolizer = symbolizer_create(files->profile);
        if (*file->path && *file->path != '[')
            file->binary = try_binary(files, file, NULL, 0);
        file->binary = file->binary ? file->binary : try_perf_cache(files, file);
        file->binary = file->binary ? file->binary : try_own_vdso(files, file);
        file->elf = file->binary ? file->binary->file : NULL;
        if (file->binary)
            warn_if_suspect(files, file);
        if (file->binary && !files->profile->architecture)
            files->profile->architecture = file->binary->file->architecture;
    }
    return file->elf;
}

static void warn_of_missing(const struct mapped_files *files)
{
    struct buffer list = { 0 };
    size_t count = 0;
    bool lacks_program = false;
    VECTOR_EACH(&files->files, each) {
        const struct mapped_file *file = *each;
        if (file->binary || !file->unnamed_frames.entries.count || *file->path == '[')
            continue;
        if (file->is_replaced) {
            builder_note(files->profile, NOTE_WARNING,
                         "%s has another build id than the program that ran, so it lends no "
                         "names; give that very build to --binary",
                         file->path);
            continue;
        }
        lacks_program |= is_program(file->path);
        if (count++ < MOST_LISTED)
            buffer_format(&list, "%s%s", list.size ? ", " : "",
                          *file->path ? file->path : "the program");
    }
    if (count > MOST_LISTED)
        buffer_format(&list, " and %zu more", count - MOST_LISTED);
    if (count)
        builder_note(files->profile, NOTE_WARNING,
                     "addresses in %s have no names, because the file that ran is not there; %s",
                     list.bytes,
                     lacks_program ? "give the program with --binary FILE"
                                   : "read the profile on the machine that made it");
    buffer_free(&list);
}

/* A profile can name any path. Its build id or inode shows that the file is one that really ran. */
static bool is_vouched_for(const struct mapped_file *file)
{
    struct stat status;
    const char *path = file->binary->file->path;
    if (file->build_id.size || file->is_replaced || !path ||
        (stat(path, &status) == 0 && status.st_ino == file->inode))
        return true;
    char *real_path = realpath(path, NULL);
    bool is_pointed_at = real_path && project_holds(".", real_path);
    free(real_path);
    return is_pointed_at;
}

/* Any other file lends its names, but neither its code nor its build id, which would get it read
 * again later. Code that is only printed gives nothing away. */
static void withhold_code(struct mapped_files *files)
{
    struct profile *profile = files->profile;
    bool *is_withheld = memory_allocate(profile->modules.count, sizeof *is_withheld);
    VECTOR_EACH(&files->files, file) {
        const struct binary *binary = (*file)->binary;
        if (binary && binary->module && !is_vouched_for(*file)) {
            is_withheld[binary->module] = !files->prints_code;
            profile->modules.items[binary->module].build_id = 0;
        }
    }
    size_t kept = 0;
    VECTOR_EACH(&profile->code, code) {
        if (!is_withheld[profile->functions.items[code->function].module])
            profile->code.items[kept++] = *code;
    }
    profile->code.count = kept;
    builder_drop_indexes(profile);
    free(is_withheld);
}

void mapped_files_finish(struct mapped_files *files)
{
    warn_of_missing(files);
    if (files->symbolizer)
        capture_code(files->profile, files->symbolizer, CAPTURE_ALL);
    if (files->written_ns)
        withhold_code(files);
    mapped_files_free(files);
}

void mapped_files_free(struct mapped_files *files)
{
    symbolizer_free(files->symbolizer);
    VECTOR_EACH(&files->files, file) {
        word_map_free(&(*file)->unnamed_frames);
        if (!(*file)->binary)
            elf_file_close((*file)->elf);
    }
    word_map_free(&files->roots);
    VECTOR_FREE(&files->files);
    word_map_free(&files->by_identity);
    arena_free(&files->arena);
}
