#include "tool/disasm/source_access.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "tool/model/language.h"
#include "tool/symbols/debug_sections.h"
#include "tool/symbols/source_path.h"
#include "tool/util/file.h"
#include "tool/util/project.h"
#include "tool/util/text.h"

static bool is_source_code(const char *path, const char *text)
{
    static const char suffixes[] =
        " c h cc cpp cxx c++ C hh hpp hxx h++ H inc inl ipp tcc def l y s S asm cu cuh m mm d f F "
        "f90 F90 f95 f03 adb ads pas go rs cr ecr zig nim swift ml hs jl v sv svh rb rake ru erb "
        "haml slim jbuilder builder gemspec js mjs cjs jsx ts tsx py pyx lua php pl pm java kt "
        "scala cs dart ex exs erl ";
    const char *name = file_base_name(path);
    const char *dot = strrchr(name, '.');
    if (!dot)
        return strncmp(text, "#!", 2) == 0 || strcmp(name, "Rakefile") == 0 ||
               strstr(path, "/include/c++/");
    char *suffix = memory_format(" %s ", dot + 1);
    bool is_known = strstr(suffixes, suffix) != NULL;
    free(suffix);
    return is_known;
}

static bool is_installed(const char *path)
{
    for (size_t id = 0; id < LANGUAGE_COUNT; id++) {
        if (text_matches_any(languages[id].installed_paths, path))
            return true;
    }
    return strncmp(path, "/usr/include/", strlen("/usr/include/")) == 0 ||
           strncmp(path, "/usr/lib/", strlen("/usr/lib/")) == 0 ||
           strncmp(path, "/usr/src/debug/", strlen("/usr/src/debug/")) == 0;
}

static bool is_in_a_project(const struct source_access *access, const char *real_path)
{
    VECTOR_EACH(&access->folders, folder) {
        if (project_holds(*folder, real_path))
            return true;
    }
    return false;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* Whether `text` has the last word of `name` that is outside all brackets: "fill" for
 * Grid::fill<T>(int). A name without one, such as <main>, counts for neither. */
static int vote(const char *text, const char *name)
{
    const char *word = NULL;
    size_t size = 0;
    int depth = 0;
    for (const char *next = name; *next && *next != '\''; next++) {
        depth += (strchr("(<[{", *next) != NULL) - (strchr(")>]}", *next) != NULL);
        if (depth == 0 && is_word_character(*next)) {
            bool is_start = next == name || !is_word_character(next[-1]);
            word = is_start ? next : word;
            size = is_start ? 1 : size + 1;
        }
    }
    if (!word || (size == 2 && strncmp(word, "in", 2) == 0))
        return 0;
    const char *end = text + strlen(text);
    for (const char *found = text; (found = memmem(found, end - found, word, size)); found++) {
        if ((found == text || !is_word_character(found[-1])) && !is_word_character(found[size]))
            return 1;
    }
    return -1;
}

/* Whether the text names at least half of the functions that the profile says are in it. */
static bool has_its_functions(const struct profile *profile, string_id path, const char *text)
{
    enum { MOST_CHECKED = 64 };
    int found = 0;
    int missing = 0;
    int checked = 0;
    VECTOR_EACH(&profile->functions, function) {
        if (function->file != path || checked++ >= MOST_CHECKED)
            continue;
        int result = vote(text, profile_string(profile, function->name));
        found += result > 0;
        missing += result < 0;
    }
    return found > 0 && found >= missing;
}

static void list_sources(struct source_access *access, struct elf_file *file)
{
    struct debug_sections *sections = debug_sections_open(file);
    debug_sections_need_all(sections, DEBUG_INFO);
    debug_sections_need_all(sections, DEBUG_LINE);
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        Dwarf_Files *files;
        size_t count;
        Dwarf_Attribute attribute;
        if (dwarf_getsrcfiles(&root, &files, &count) != 0)
            continue;
        const char *folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
        for (size_t i = 0; i < count; i++) {
            const char *name = dwarf_filesrc(files, i, NULL, NULL);
            if (name)
                VECTOR_PUSH(&access->compiled, source_path_join(&access->arena, folder, name));
        }
    }
    dwarf_end(dwarf);
    debug_sections_close(sections);
}

/* A binary counts if it is in a project, or if the profile has its build id. */
static void read_module(struct source_access *access, const struct profile *profile, module_id id)
{
    const struct module *module = &profile->modules.items[id];
    char *path = realpath(profile_string(profile, module->path), NULL);
    struct elf_file *file = path ? elf_file_open(path) : NULL;
    uint8_t bytes[BUILD_ID_LARGEST];
    struct build_id known = { bytes,
                              build_id_parse(profile_string(profile, module->build_id), bytes) };
    if (file &&
        ((known.size && build_id_equal(known, file->build_id)) || is_in_a_project(access, path)))
        list_sources(access, file);
    elf_file_close(file);
    free(path);
}

static bool was_compiled(struct source_access *access, const struct profile *profile,
                         string_id path, const char *real_path)
{
    VECTOR_EACH(&profile->frames, frame) {
        const struct function *function = &profile->functions.items[frame->function];
        if ((frame->file ? frame->file : function->file) == path && function->module &&
            !(*word_map_at(&access->read_modules, function->module))++)
            read_module(access, profile, function->module);
    }
    bool is_listed = false;
    for (size_t i = 0; i < access->compiled.count && !is_listed; i++) {
        const char *listed = access->compiled.items[i];
        if (strcmp(file_base_name(listed), file_base_name(real_path)) != 0)
            continue;
        char *real = realpath(listed, NULL);
        is_listed = real && strcmp(real, real_path) == 0;
        free(real);
    }
    return is_listed;
}

void source_access_add_folder(struct source_access *access, const char *folder)
{
    VECTOR_PUSH(&access->folders, arena_copy(&access->arena, folder, strlen(folder)));
}

bool source_access_allows(struct source_access *access, const struct profile *profile,
                          const struct source_candidate *file)
{
    /* Only the first hash of a file counts: under many paths a profile could try many contents. */
    uint64_t *has_missed =
        word_map_at(&access->missed_hashes, hash_bytes(file->real_path, strlen(file->real_path)));
    *has_missed |= file->has_hash && !file->matches_hash;
    if ((file->matches_hash && !*has_missed) ||
        (file->mapped_folder && project_folder_holds(file->mapped_folder, file->real_path)))
        return true;
    if (!is_source_code(file->real_path, file->text))
        return false;
    if (is_installed(file->real_path))
        return true;
    if (is_in_a_project(access, file->real_path) &&
        (file->has_hash || has_its_functions(profile, file->path, file->text)))
        return true;
    return was_compiled(access, profile, file->path, file->real_path);
}

void source_access_free(struct source_access *access)
{
    VECTOR_FREE(&access->folders);
    VECTOR_FREE(&access->compiled);
    word_map_free(&access->read_modules);
    word_map_free(&access->missed_hashes);
    arena_free(&access->arena);
}
