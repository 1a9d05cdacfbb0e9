#include "tool/sources/callgrind/dumps.h"

#include "tool/formats/format.h"
#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/process/mapped_file.h"
#include "tool/symbols/demangle.h"
#include "tool/util/file.h"

struct translator {
    const struct profile *counts;
    struct profile *profile;
    struct mapped_files files;
    uint64_t *lowest_addresses; /* by the functions of `counts` */
    function_id *functions;     /* likewise; 0 until needed */
};

bool instructions_read_dump(const char *path, struct profile *counts, struct error *error)
{
    struct buffer text = { 0 };
    bool is_read = file_read(path, LIMIT_FILE_BYTES, &text, error) &&
                   callgrind_read(&(struct format_input){ text.bytes, text.size }, counts, error);
    buffer_free(&text);
    return is_read;
}

static string_id copy_string(const struct translator *translator, string_id id)
{
    return builder_string(translator->profile, profile_string(translator->counts, id));
}

/* Callgrind's name for a function, which is its symbol unless it has none, less the version. */
static char *symbol_of(const char *name)
{
    /* Crystal's names have at signs of their own. */
    bool may_have_version = *name != '*' && *name != '~';
    return memory_format("%.*s", (int)strcspn(name, may_have_version ? "@" : ""), name);
}

/* Callgrind counts the calls to a function's pieces and clones separately. LLVM's suffix only makes
 * a name unique. */
static const char *clone_suffix(const char *symbol)
{
    const char *suffix = symbol + demangle_stem_length(symbol);
    return strncmp(suffix, ".llvm.", strlen(".llvm.")) == 0 ? "" : suffix;
}

static string_id readable_name(struct profile *profile, const char *symbol)
{
    struct buffer name = { 0 };
    demangle(symbol, &name);
    const char *suffix = clone_suffix(symbol);
    if (*suffix)
        buffer_format(&name, demangle_is_mangled(symbol) ? " [clone %s]" : "%s", suffix);
    string_id id = builder_string(profile, buffer_string(&name));
    buffer_free(&name);
    return id;
}

/* Callgrind names a function without a symbol by its address. */
static bool is_function_at(struct binary *binary, uint64_t address, const char *symbol)
{
    if (strncmp(symbol, "0x", 2) == 0)
        return true;
    const struct symbol *alias = binary_piece(binary, address).symbol;
    if (!alias || *clone_suffix(symbol))
        return false;
    const struct symbol *end = binary->symbols.symbols.items + binary->symbols.symbols.count;
    for (uint64_t start = alias->address; alias < end && alias->address == start; alias++) {
        if (strcmp(alias->name, symbol) == 0)
            return true;
    }
    return false;
}

/* The function that other modes would show, where it is the one that callgrind means. */
static function_id find_function(struct translator *translator, function_id id)
{
    const struct profile *counts = translator->counts;
    struct profile *profile = translator->profile;
    const struct function *counted = &counts->functions.items[id];
    const char *path = profile_string(counts, counts->modules.items[counted->module].path);
    struct mapped_file *file =
        mapped_files_get(&translator->files, path, (struct build_id){ 0 }, 0);
    char *symbol =
        symbol_of(profile_string(counts, counted->symbol ? counted->symbol : counted->name));
    uint64_t address = translator->lowest_addresses[id];
    bool is_open = mapped_file_open(&translator->files, file);
    function_id found;
    if (is_open && address && is_function_at(file->binary, address, symbol)) {
        frame_id frame = symbolizer_resolve(file->binary, address).items[0];
        found = profile->frames.items[frame].function;
    } else {
        struct function function = { .name = readable_name(profile, symbol) };
        function.file = copy_string(translator, counted->file);
        function.module = is_open ? binary_module(file->binary) : import_module(profile, path, "");
        found = builder_function(profile, function);
    }
    free(symbol);
    return found;
}

static function_id copy_function(struct translator *translator, function_id id)
{
    if (!translator->functions[id])
        translator->functions[id] = find_function(translator, id);
    return translator->functions[id];
}

/* The innermost source line of the frame's address, as the other modes have it; or NULL. */
static const struct frame *own_line(const struct translator *translator, const struct frame *frame)
{
    const struct profile *profile = translator->profile;
    if (!translator->files.symbolizer || !frame->address)
        return NULL;
    struct binary *binary = symbolizer_binary_of_module(
        translator->files.symbolizer, profile->functions.items[frame->function].module);
    if (!binary || !binary->debug)
        return NULL;
    struct frame_list frames = symbolizer_resolve(binary, frame->address);
    return &profile->frames.items[frames.items[frames.count - 1]];
}

/* Callgrind has no lines for DWARF that it cannot find or read. It leaves "." and ".." in a path,
 * and annotate must find that spelled as in the code's lines. */
static frame_id copy_frame(struct translator *translator, frame_id id)
{
    struct frame frame = translator->counts->frames.items[id];
    frame.function = copy_function(translator, frame.function);
    bool is_usable = frame.line && !strstr(profile_string(translator->counts, frame.file), "./");
    const struct frame *own = is_usable ? NULL : own_line(translator, &frame);
    if (own && (!frame.line || own->line == frame.line)) {
        frame.file = own->file;
        frame.line = own->line;
    } else {
        frame.file = frame.line ? copy_string(translator, frame.file) : 0;
    }
    return builder_frame(translator->profile, frame);
}

/* Callgrind has summed a process's threads. */
static thread_id copy_thread(const struct translator *translator, thread_id id)
{
    const struct profile *counts = translator->counts;
    struct process process = counts->processes.items[counts->threads.items[id].process];
    process.name = copy_string(translator, process.name);
    struct thread thread = { builder_process(translator->profile, process), process.pid,
                             process.name };
    return builder_thread(translator->profile, thread);
}

static void copy_costs(struct translator *translator)
{
    const struct profile *counts = translator->counts;
    struct profile *profile = translator->profile;
    size_t metric_count = LESSER(counts->metrics.count, METRIC_CALLS + 1);
    for (size_t i = 0; i < counts->samples.count; i++) {
        struct sample sample = counts->samples.items[i];
        frame_id frame = copy_frame(translator, counts->stacks.items[sample.stack].frame);
        sample.stack = builder_stack(profile, 0, frame);
        sample.thread = copy_thread(translator, sample.thread);
        uint32_t index = builder_sample(profile, sample);
        for (size_t metric = 0; metric < metric_count; metric++)
            builder_add_to_sample(profile, index, metric, profile_sample_values(counts, i)[metric]);
    }
    for (size_t i = 0; i < counts->edges.count; i++) {
        const struct edge *edge = &counts->edges.items[i];
        frame_id caller = copy_frame(translator, edge->caller);
        uint32_t index = builder_edge(profile, caller, copy_function(translator, edge->callee));
        profile->edges.items[index].calls += edge->calls;
        for (size_t metric = 0; metric < metric_count; metric++)
            builder_add_to_edge(profile, index, metric, profile_edge_values(counts, i)[metric]);
    }
}

void instructions_add_counts(const struct profile *counts, struct profile *profile)
{
    struct translator translator = {
        .counts = counts,
        .profile = profile,
        .files = { profile },
        .lowest_addresses = memory_allocate(counts->functions.count, sizeof(uint64_t)),
        .functions = memory_allocate(counts->functions.count, sizeof(function_id)),
    };
    VECTOR_EACH(&counts->frames, frame) {
        uint64_t *lowest = &translator.lowest_addresses[frame->function];
        if (frame->address && (!*lowest || frame->address < *lowest))
            *lowest = frame->address;
    }
    profile->has_edges_only = true;
    copy_costs(&translator);
    VECTOR_EACH(&counts->notes, note)
        builder_note(profile, note->level, "callgrind's output: %s",
                     profile_string(counts, note->text));
    mapped_files_finish(&translator.files);
    free(translator.functions);
    free(translator.lowest_addresses);
}
