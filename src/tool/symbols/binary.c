#include "tool/symbols/binary.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "tool/model/builder.h"
#include "tool/symbols/chosen_functions.h"
#include "tool/symbols/debug_file.h"
#include "tool/symbols/debug_server.h"
#include "tool/symbols/leftovers.h"
#include "tool/symbols/shared_code.h"
#include "tool/symbols/unwind_ranges.h"
#include "tool/util/file.h"

static struct build_id wanted_build_id(const struct binary *binary)
{
    const struct binary_identity *identity = &binary->identity;
    if (!identity->build_id_size && binary->file)
        return binary->file->build_id;
    return (struct build_id){ identity->build_id, identity->build_id_size };
}

/* Why `file` is not the one that ran, or NULL if it is. */
static const char *difference(const struct binary_identity *identity, const struct elf_file *file)
{
    if (identity->build_id_size) {
        /* Some formats cut a long id short, or pad a short one with zeroes. */
        enum { USUAL_SIZE = 20 };
        struct build_id wanted = { identity->build_id, identity->build_id_size };
        struct build_id found = file->build_id;
        found.size = wanted.size == USUAL_SIZE ? LESSER(found.size, wanted.size) : found.size;
        while (found.size && wanted.size > found.size && wanted.bytes[wanted.size - 1] == 0)
            wanted.size--;
        return build_id_equal(wanted, found) ? NULL
                                             : "has changed since it ran (its build id differs)";
    }
    if ((identity->size && identity->size != (int64_t)cursor_left(&file->contents)) ||
        (identity->modified_ns && identity->modified_ns != file->modified_ns))
        return "has changed since it ran (its size or time differs)";
    return NULL;
}

/* Opens the file at `path`. Returns what is wrong with it, for the caller to free, or NULL. */
static char *open_at(struct binary *binary, const char *path)
{
    struct elf_file *file = elf_file_open(path);
    int cause = errno;
    if (!file && cause == ENOENT)
        return memory_copy_string("is gone");
    if (!file && cause == ENOEXEC)
        return memory_copy_string("is not a 64-bit ELF file");
    if (!file)
        return memory_format("cannot be read (%s)", strerror(cause));
    const char *trouble = difference(&binary->identity, file);
    if (trouble) {
        elf_file_close(file);
        return memory_copy_string(trouble);
    }
    binary->file = file;
    return NULL;
}

static bool is_unmodified(const struct binary_identity *identity, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == identity->size &&
           status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec == identity->modified_ns;
}

static char *open_file(struct binary *binary)
{
    const struct binary_identity *identity = &binary->identity;
    if (identity->image) {
        binary->file = elf_file_from_image(identity->image, identity->image_size);
        return binary->file ? NULL : memory_copy_string("is not a 64-bit ELF image");
    }
    char *beneath_root = memory_format("%s%s", identity->root, identity->path);
    /* What is at the path now may have the same build id and less in it, as after strip. */
    if (identity->held_path && !is_unmodified(identity, beneath_root))
        free(open_at(binary, identity->held_path));
    char *trouble = binary->file ? NULL : open_at(binary, beneath_root);
    free(beneath_root);
    /* A root vanishes with its process, but we may have the very same file. */
    if (trouble && *identity->root && (identity->build_id_size || identity->modified_ns))
        free(open_at(binary, identity->path));
    if (!binary->file)
        binary->file = debug_file_fetch_binary(wanted_build_id(binary), identity->path);
    return trouble;
}

static void warn(struct binary *binary, const char *trouble)
{
    if (binary->debug_file)
        builder_note(binary->profile, NOTE_HINT,
                     "%s %s: its names come from %s, and annotate --asm has no code for it",
                     binary->identity.path, trouble, binary->debug_file->path);
    else
        builder_note(binary->profile, NOTE_WARNING,
                     "%s %s, so its functions have no names; record again, and leave the file "
                     "alone until chiri has finished",
                     binary->identity.path, trouble);
}

static void add_symbols(struct binary *binary, const struct elf_file *file)
{
    struct elf_section section;
    binary->is_go |= elf_file_section_named(file, ".go.buildinfo", &section);
    binary->linker_can_fold |= shared_code_linker_can_fold(file);
    binary->has_symbol_table |= elf_file_section_of_type(file, SHT_SYMTAB, &section);
    symbol_table_add_file(&binary->symbols, file);
}

static void add_leftover_symbols(struct binary *binary)
{
    binary->mini_debug_file = leftovers_open_mini_debug_file(binary->file);
    if (binary->mini_debug_file)
        add_symbols(binary, binary->mini_debug_file);
    if (binary->is_go)
        leftovers_add_go_functions(binary->file, &binary->symbols);
    chosen_functions_add(binary->file, &binary->symbols);
}

static void read_files(struct binary *binary)
{
    binary->is_open = true;
    binary->trouble = open_file(binary);
    struct elf_file *file = binary->file;
    if (!file || !debug_file_has_dwarf(file)) {
        struct debug_search search = { binary->identity.root, wanted_build_id(binary),
                                       binary->identity.path, file };
        binary->debug_file = debug_file_find(&search);
    }

    if (binary->debug_file)
        add_symbols(binary, binary->debug_file);
    if (file) {
        add_symbols(binary, file);
        plt_open(&binary->plt, file, &binary->symbols);
    }
    if (file && !binary->has_symbol_table)
        add_leftover_symbols(binary);
    symbol_table_sort(&binary->symbols);
    struct elf_file *described = binary->debug_file ? binary->debug_file : file;
    binary->debug = described ? debug_info_open(described, binary->identity.root) : NULL;
    if (debug_server_failure())
        builder_note(binary->profile, NOTE_WARNING, "%s", debug_server_failure());
    elf_file_release_descriptor(binary->debug_file);
    elf_file_release_descriptor(file);
}

void binary_open(struct binary *binary)
{
    if (!binary->is_open)
        read_files(binary);
    if (!binary->file && !binary->has_warned)
        warn(binary, binary->trouble);
    binary->has_warned = true;
}

void binary_close(struct binary *binary)
{
    free(binary->trouble);
    range_index_free(&binary->unwind_ranges);
    plt_close(&binary->plt);
    symbol_table_free(&binary->symbols);
    debug_info_close(binary->debug);
    elf_file_close(binary->mini_debug_file);
    elf_file_close(binary->debug_file);
    elf_file_close(binary->file);
    arena_free(&binary->arena);
}

module_id binary_module(struct binary *binary)
{
    if (binary->module)
        return binary->module;
    struct profile *profile = binary->profile;
    char *build_id = build_id_text(wanted_build_id(binary));
    struct module module = {
        .name = builder_string(profile, file_base_name(binary->identity.path)),
        .path = builder_string(profile, binary->identity.path),
        .build_id = builder_string(profile, build_id),
    };
    free(build_id);
    return binary->module = builder_module(profile, module);
}

static const struct range_index *unwind_ranges(struct binary *binary)
{
    if (!binary->has_unwind_ranges && binary->file)
        unwind_ranges_read(binary->file, &binary->unwind_ranges);
    binary->has_unwind_ranges = true;
    return &binary->unwind_ranges;
}

/* Hand-written code often has symbols without sizes. One names the unwind entry that starts with
 * it; without one, it reaches as far as the next thing that is known. */
static struct piece piece_without_size(struct binary *binary, uint64_t address)
{
    const struct range_index *entries = unwind_ranges(binary);
    const struct range *entry = range_index_find(entries, address);
    const struct symbol *label =
        symbol_table_preceding(&binary->symbols, entry ? entry->start : address);
    label = label && label->is_code && label->size == 0 ? label : NULL;
    if (entry)
        return (struct piece){ entry->start, entry->end,
                               label && label->address == entry->start ? label : NULL };
    if (label) {
        uint64_t end = symbol_table_limit(&binary->symbols, label);
        size_t next = range_index_rank(entries, label->address);
        if (next < entries->ranges.count)
            end = LESSER(end, entries->ranges.items[next].start);
        if (address < end && !range_index_find(entries, label->address))
            return (struct piece){ label->address, end, label };
    }
    return (struct piece){ address, address };
}

struct piece binary_piece(struct binary *binary, uint64_t address)
{
    struct plt_stub stub;
    if (plt_find_stub(&binary->plt, address, &stub))
        return (struct piece){ stub.start, stub.end, .is_plt = true, .plt_callee = stub.callee };
    const struct symbol *symbol = symbol_table_covering(&binary->symbols, address);
    if (symbol)
        return (struct piece){ symbol->address, symbol->address + symbol->size, symbol };
    return piece_without_size(binary, address);
}
