#include "tool/formats/symbol_list.h"

#include <sys/stat.h>
#include <unistd.h>

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/symbols/demangle.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

/* kallsyms gives no sizes, and the symbol before a gap must not claim all of it. */
enum { LARGEST_KERNEL_FUNCTION = 64 * 1024 };

static const char kernel_module[] = "[kernel.kallsyms]";

static void add_symbol(struct symbol_list *list, uint64_t start, uint64_t size, const char *name,
                       const char *module)
{
    struct listed_symbol symbol = { arena_copy(&list->names, name, strlen(name)), module };
    range_index_add(&list->ranges, start, start + size, VECTOR_PUSH(&list->symbols, symbol));
}

static bool is_running_kernel(struct build_id wanted)
{
    struct buffer notes = { 0 };
    struct error ignored;
    bool is_same = file_read("/sys/kernel/notes", LIMIT_DETECTION_BYTES, &notes, &ignored) &&
                   memmem(notes.bytes, notes.size, wanted.bytes, wanted.size);
    buffer_free(&notes);
    return is_same;
}

/* How far the kernel has moved since the samples. Only a build id proves that a move is all. */
static bool find_shift(const struct buffer *symbols, const struct kernel_identity *kernel,
                       uint64_t *shift)
{
    *shift = 0;
    if (!kernel->landmark)
        return true;
    char *wanted = memory_format(" %s\n", kernel->landmark);
    char *line = strstr(symbols->bytes, wanted);
    free(wanted);
    while (line && line > symbols->bytes && line[-1] != '\n')
        line--;
    uint64_t address;
    if (!line || !text_take_number(&line, 16, &address) || !address)
        return false;
    *shift = address - kernel->landmark_address;
    return kernel->build_id.size ? is_running_kernel(kernel->build_id) : *shift == 0;
}

/* Each line is "ADDRESS TYPE NAME", and a tab and "[MODULE]" outside the kernel proper. */
static void add_kernel_symbols(struct symbol_list *list, const struct buffer *symbols,
                               uint64_t shift)
{
    struct line_reader lines = lines_over(symbols->bytes, symbols->size);
    for (char *line; (line = lines_next(&lines));) {
        uint64_t address;
        if (!text_take_number(&line, 16, &address) || !address || strlen(line) < 4 ||
            !strchr("tTwW", line[1]))
            continue;
        char *tab = strchr(line, '\t');
        const char *module =
            tab ? arena_copy(&list->names, tab + 1, strlen(tab + 1)) : kernel_module;
        line[3 + strcspn(line + 3, "\t")] = '\0';
        /* Modules move by other amounts than the kernel. */
        if (!tab || !shift)
            add_symbol(list, address - shift, LARGEST_KERNEL_FUNCTION, line + 3, module);
    }
    lines_free(&lines);
}

void symbol_list_read_kernel(struct symbol_list *list, const struct kernel_identity *kernel)
{
    struct buffer symbols = { 0 };
    struct error ignored;
    uint64_t shift;
    list->is_kernel = true;
    if (file_read("/proc/kallsyms", LIMIT_STREAM_BYTES, &symbols, &ignored) &&
        find_shift(&symbols, kernel, &shift))
        add_kernel_symbols(list, &symbols, shift);
    range_index_sort(&list->ranges);
    buffer_free(&symbols);
}

/* Each line is "START SIZE NAME". As with perf, another user's file counts only for root. */
void symbol_list_read_perf_map(struct symbol_list *list, uint32_t pid)
{
    char *path = memory_format("/tmp/perf-%u.map", pid);
    struct buffer contents = { 0 };
    struct error ignored;
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == 0 || geteuid() == 0 || status.st_uid == geteuid()) &&
        file_read(path, LIMIT_STREAM_BYTES, &contents, &ignored)) {
        const char *module = arena_copy(&list->names, path, strlen(path));
        struct line_reader lines = lines_over(contents.bytes, contents.size);
        for (char *line; (line = lines_next(&lines));) {
            uint64_t start;
            uint64_t size;
            if (text_take_number(&line, 16, &start) && text_take_number(&line, 16, &size))
                add_symbol(list, start, size, text_skip_space(line), module);
        }
        lines_free(&lines);
    }
    range_index_sort(&list->ranges);
    buffer_free(&contents);
    free(path);
}

frame_id symbol_list_frame(struct symbol_list *list, struct profile *profile, uint64_t address)
{
    const struct range *range = range_index_find(&list->ranges, address);
    if (!range)
        return 0;
    struct listed_symbol *symbol = &list->symbols.items[range->value];
    if (!symbol->frame) {
        size_t length = list->is_kernel ? demangle_stem_length(symbol->name) : strlen(symbol->name);
        struct function function =
            import_function_named(profile, builder_bytes(profile, symbol->name, length));
        function.module = import_module(profile, symbol->module, "");
        function.kind = list->is_kernel ? FUNCTION_KERNEL : FUNCTION_GENERATED;
        struct frame frame = { .category = list->is_kernel ? CATEGORY_KERNEL : CATEGORY_JIT_CODE };
        symbol->frame = import_frame(profile, function, frame);
    }
    return symbol->frame;
}

void symbol_list_free(struct symbol_list *list)
{
    VECTOR_FREE(&list->symbols);
    range_index_free(&list->ranges);
    arena_free(&list->names);
}

char *symbol_list_boot_id(void)
{
    struct buffer id = { 0 };
    struct error ignored;
    file_read("/proc/sys/kernel/random/boot_id", LIMIT_STREAM_BYTES, &id, &ignored);
    char *text = memory_copy_string(buffer_string(&id));
    buffer_free(&id);
    return text;
}
