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

/* With the standard library's types spelled as in the other modes. */
static string_id copy_name(const struct translator *translator, string_id id)
{
    struct buffer tidy = { 0 };
    demangle_tidy_cxx(profile_string(translator->counts, id), &tidy);
    string_id name = builder_string(translator->profile, buffer_string(&tidy));
    buffer_free(&tidy);
    return name;
}

/* Callgrind gives C++ functions their parameters, templates their result types and symbols their
 * versions, and names a function without a symbol by its address. It may prefer glibc's internal
 * alias. It counts the calls to a function's clones separately. */
static bool is_same_function(const char *callgrind_name, const char *own_name)
{
    size_t length = strlen(own_name);
    if (strncmp(callgrind_name, "0x", 2) == 0 || strncmp(callgrind_name, "__GI_", 5) == 0)
        return true;
    const char *found = strstr(callgrind_name, own_name);
    return found && (found == callgrind_name || found[-1] == ' ') && strchr("(@ ", found[length]) &&
           !strstr(callgrind_name, "[clone");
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
    struct function function = { .name = copy_name(translator, counted->name) };
    function.file = copy_string(translator, counted->file);
    if (!mapped_file_open(&translator->files, file)) {
        function.module = import_module(profile, path, "");
        return builder_function(profile, function);
    }
    if (translator->lowest_addresses[id]) {
        frame_id frame =
            symbolizer_resolve(file->binary, translator->lowest_addresses[id]).items[0];
        function_id own = profile->frames.items[frame].function;
        if (is_same_function(profile_string(profile, function.name),
                             profile_string(profile, profile->functions.items[own].name)))
            return own;
    }
    function.module = binary_module(file->binary);
    return builder_function(profile, function);
}

static function_id copy_function(struct translator *translator, function_id id)
{
    if (!translator->functions[id])
        translator->functions[id] = find_function(translator, id);
    return translator->functions[id];
}

/* Callgrind leaves "." and ".." in a path, and annotate must find it spelled as the code's lines.
 */
static string_id file_of(const struct translator *translator, const struct frame *frame)
{
    const struct profile *profile = translator->profile;
    struct binary *binary = NULL;
    if (translator->files.symbolizer &&
        strstr(profile_string(translator->counts, frame->file), "./"))
        binary = symbolizer_binary_of_module(translator->files.symbolizer,
                                             profile->functions.items[frame->function].module);
    if (binary) {
        struct frame_list frames = symbolizer_resolve(binary, frame->address);
        const struct frame *innermost = &profile->frames.items[frames.items[frames.count - 1]];
        if (innermost->line == frame->line)
            return innermost->file;
    }
    return copy_string(translator, frame->file);
}

static frame_id copy_frame(struct translator *translator, frame_id id)
{
    struct frame frame = translator->counts->frames.items[id];
    frame.function = copy_function(translator, frame.function);
    frame.file = frame.line ? file_of(translator, &frame) : 0;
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
