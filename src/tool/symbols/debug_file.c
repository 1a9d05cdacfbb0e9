#include "tool/symbols/debug_file.h"

#include <zlib.h>

#include "tool/symbols/debug_server.h"
#include "tool/util/file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* What proves that a file is the wanted one. */
struct proof {
    struct build_id build_id;
    bool has_checksum;
    uint32_t checksum;
};

bool debug_file_has_dwarf(const struct elf_file *file)
{
    struct elf_section section;
    return elf_file_section_named(file, ".debug_info", &section) ||
           elf_file_section_named(file, ".zdebug_info", &section);
}

static bool is_proven(const struct elf_file *file, const struct proof *proof)
{
    if (proof->build_id.size && file->build_id.size)
        return build_id_equal(file->build_id, proof->build_id);
    return proof->has_checksum &&
           crc32_z(0, file->contents.start, cursor_left(&file->contents)) == proof->checksum;
}

/* Takes `path` and frees it. */
static struct elf_file *try_path(char *path, const struct proof *proof)
{
    struct elf_file *file = elf_file_open(path);
    free(path);
    if (file && is_proven(file, proof))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *find_by_build_id(const char *root, const struct proof *proof)
{
    if (proof->build_id.size < 2)
        return NULL;
    const char *own = getenv("CHIRI_DEBUG_PATH");
    char *folders =
        memory_format("%s:%s" SYSTEM_DEBUG_FOLDER ":" SYSTEM_DEBUG_FOLDER, own ? own : "", root);
    char *id = build_id_text(proof->build_id);
    struct elf_file *found = NULL;
    char *rest = folders;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        if (*folder)
            found =
                try_path(memory_format("%s/.build-id/%.2s/%s.debug", folder, id, id + 2), proof);
    }
    free(id);
    free(folders);
    return found;
}

static struct elf_file *find_by_link(const struct debug_search *search)
{
    struct elf_section section;
    if (!search->file || !search->path ||
        !elf_file_section_named(search->file, ".gnu_debuglink", &section))
        return NULL;
    struct cursor link = elf_file_section_bytes(search->file, &section);
    const char *name = cursor_string(&link);
    cursor_seek(&link, align_up(cursor_offset(&link), 4));
    struct proof proof = { search->build_id, true, cursor_u32(&link) };
    if (link.failed)
        return NULL;

    static const char *const patterns[] = { "%s%s/%s", "%s%s/.debug/%s",
                                            "%s" SYSTEM_DEBUG_FOLDER "%s/%s" };
    /* A library is mostly loaded through a symbolic link, and its debug file is by its target. */
    char *real_path = *search->root ? NULL : realpath(search->path, NULL);
    char *folder = file_folder(real_path ? real_path : search->path);
    struct elf_file *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(patterns); i++) {
        found = try_path(memory_format(patterns[i], search->root, folder, name), &proof);
        /* The link may have the binary's own name, and the binary has the right build id. */
        if (found && cursor_left(&found->contents) == cursor_left(&search->file->contents) &&
            found->modified_ns == search->file->modified_ns && !debug_file_has_dwarf(found)) {
            elf_file_close(found);
            found = NULL;
        }
    }
    free(folder);
    free(real_path);
    return found;
}

static struct elf_file *fetch(struct build_id build_id, const char *kind, const char *for_path)
{
    char *path = debug_server_fetch(build_id, kind, file_base_name(for_path ? for_path : ""));
    return path ? try_path(path, &(struct proof){ build_id }) : NULL;
}

struct elf_file *debug_file_find(const struct debug_search *search)
{
    struct elf_file *found = find_by_build_id(search->root, &(struct proof){ search->build_id });
    found = found ? found : find_by_link(search);
    return found ? found : fetch(search->build_id, "debuginfo", search->path);
}

struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *root)
{
    struct elf_section section;
    if (!elf_file_section_named(file, ".gnu_debugaltlink", &section))
        return NULL;
    struct cursor link = elf_file_section_bytes(file, &section);
    const char *name = cursor_string(&link);
    struct proof proof = { { link.next, cursor_left(&link) } };

    struct elf_file *found = NULL;
    char *real_path = file->path ? realpath(file->path, NULL) : NULL;
    if (*name == '/') {
        found = try_path(memory_format("%s%s", root, name), &proof);
    } else if (real_path) {
        char *folder = file_folder(real_path);
        found = try_path(memory_format("%s/%s", folder, name), &proof);
        free(folder);
    }
    free(real_path);
    found = found ? found : find_by_build_id(root, &proof);
    return found ? found : fetch(proof.build_id, "debuginfo", name);
}

struct elf_file *debug_file_fetch_binary(struct build_id build_id, const char *path)
{
    return fetch(build_id, "executable", path);
}
