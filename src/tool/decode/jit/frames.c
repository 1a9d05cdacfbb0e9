#include "tool/decode/jit/frames.h"

#include <inttypes.h>

#include "tool/decode/jit/v8_names.h"
#include "tool/model/builder.h"
#include "tool/symbols/demangle.h"

#define MODULE_NAME "[generated code]"

/* Code in which at most one byte in this many has changed was patched, not replaced. */
enum { PATCH_RATIO = 16, MAX_INLINED_DEPTH = 64, UNKNOWN_REGION_BYTES = 4096 };
enum { LONGEST_READING_LAG_NS = 100000000 };

/* The last look-up of an address: stacks that differ above it ask again. */
struct jit_answer {
    struct jit_span span;
    size_t use;
    bool is_known;
};

struct jit_frames *jit_frames_of(struct jit_process *process)
{
    if (!process->frames) {
        struct profile *profile = process->image->finalize->profile;
        process->frames = memory_allocate(1, sizeof *process->frames);
        *process->frames = (struct jit_frames){
            .process = process,
            .profile = profile,
            .regions = { .history = &process->history, .architecture = profile->architecture },
        };
    }
    return process->frames;
}

void jit_frames_free(struct jit_frames *frames)
{
    if (!frames)
        return;
    struct word_map *maps[] = { &frames->uses_by_symbol, &frames->uses_by_start,
                                &frames->uses_by_contents, &frames->versions_by_start,
                                &frames->answer_indexes };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        word_map_free(maps[i]);
    jit_regions_free(&frames->regions);
    VECTOR_FREE(&frames->uses);
    VECTOR_FREE(&frames->answers);
    free(frames);
}

static module_id module_named(struct profile *profile, const char *name)
{
    return builder_module(profile, (struct module){ .name = builder_string(profile, name) });
}

string_id jit_frames_name(struct profile *profile, const struct jit_symbol *symbol)
{
    if (strncmp(symbol->name, "_Z", 2) != 0 && strncmp(symbol->name, "_R", 2) != 0)
        return builder_string(profile, symbol->name);
    struct buffer readable = { 0 };
    demangle(symbol->name, &readable);
    string_id name = builder_string(profile, buffer_string(&readable));
    buffer_free(&readable);
    return name;
}

static function_id function_of_symbol(struct profile *profile, const struct jit_symbol *symbol)
{
    struct function function = {
        .name = jit_frames_name(profile, symbol),
        .module = module_named(profile, symbol->module ? symbol->module : MODULE_NAME),
        .kind = FUNCTION_GENERATED,
    };
    if (strcmp(profile_string(profile, function.name), symbol->name) != 0)
        function.symbol = builder_string(profile, symbol->name);
    struct v8_place place = v8_place_in_name(symbol->name);
    const struct jit_line *first = symbol->line_count ? &symbol->lines[0] : NULL;
    if (place.script) {
        size_t scheme_size = v8_scheme_size(place.script);
        function.file =
            builder_bytes(profile, place.script + scheme_size, place.script_size - scheme_size);
        function.first_line = place.line;
    } else if (symbol->file || (first && first->file)) {
        function.file = builder_string(profile, symbol->file ? symbol->file : first->file);
        function.first_line = first ? first->line : 0;
    }
    return builder_function(profile, function);
}

static size_t use_symbol(struct jit_frames *frames, const struct jit_symbol *symbol)
{
    uint64_t *index = word_map_at(&frames->uses_by_symbol, (uintptr_t)symbol);
    if (*index == 0)
        *index = 1 + VECTOR_PUSH(&frames->uses,
                                 (struct jit_use){ symbol, symbol->start, symbol->end, INT64_MIN,
                                                   function_of_symbol(frames->profile, symbol) });
    return *index - 1;
}

/* Code that takes the place of other code is another row: NAME#2. */
static function_id function_of_region(struct jit_frames *frames, uint64_t start)
{
    struct profile *profile = frames->profile;
    uint64_t version = ++*word_map_at(&frames->versions_by_start, start);
    struct function function = {
        .name = version == 1
                    ? builder_format(profile, "generated+0x%" PRIx64, start)
                    : builder_format(profile, "generated+0x%" PRIx64 "#%" PRIu64, start, version),
        .module = module_named(profile, MODULE_NAME),
        .kind = FUNCTION_GENERATED,
        .flags = FUNCTION_UNNAMED,
    };
    return builder_function(profile, function);
}

static bool is_patch_of(const struct jit_frames *frames, const struct jit_use *earlier,
                        const uint8_t *bytes, size_t size)
{
    size = LESSER(size, earlier->end - earlier->start);
    uint8_t *before = memory_allocate(size, 1);
    jit_history_read(&frames->process->history, earlier->start, size, earlier->time_ns, before,
                     NULL);
    bool is_patch = jit_count_differences(before, bytes, size) <= size / PATCH_RATIO;
    free(before);
    return is_patch;
}

/* Returns one more than the index of the use. */
static size_t identify_region(struct jit_frames *frames, const struct jit_region *region,
                              int64_t time_ns)
{
    size_t size = region->end - region->start;
    uint8_t *bytes = memory_allocate(size, 1);
    jit_history_read(&frames->process->history, region->start, size, time_ns, bytes, NULL);
    uint64_t *same = word_map_at(&frames->uses_by_contents,
                                 hash_combine(hash_bytes(bytes, size), region->start));
    uint64_t *last = word_map_at(&frames->uses_by_start, region->start);
    if (*same == 0 && *last && is_patch_of(frames, &frames->uses.items[*last - 1], bytes, size)) {
        struct jit_use *use = &frames->uses.items[*last - 1];
        use->end = GREATER(use->end, region->end);
        *same = *last;
    } else if (*same == 0) {
        *same = 1 + VECTOR_PUSH(&frames->uses,
                                (struct jit_use){ NULL, region->start, region->end, time_ns,
                                                  function_of_region(frames, region->start) });
    }
    free(bytes);
    return *last = *same;
}

static size_t use_region(struct jit_frames *frames, uint64_t address, int64_t time_ns,
                         struct jit_span *span)
{
    uint64_t page = align_down(address, UNKNOWN_REGION_BYTES);
    struct jit_region unknown = { page, page + UNKNOWN_REGION_BYTES, { INT64_MIN, INT64_MAX }, 0 };
    struct jit_region *region = jit_regions_find(&frames->regions, address, time_ns);
    region = region ? region : &unknown;
    if (region->value == 0)
        region->value = identify_region(frames, region, time_ns);
    jit_span_narrow(span, region->span.from_ns, region->span.until_ns);
    return region->value - 1;
}

static const struct jit_symbol *inlined_at(const struct jit_frames *frames,
                                           const struct jit_symbol *outer, uint64_t address)
{
    const struct jit_symbol *inner = jit_process_inlined(frames->process, outer);
    while (inner && (address < inner->start || address >= inner->end))
        inner = inner->older;
    return inner;
}

stack_id jit_frames_push(struct jit_frames *frames, const struct jit_use *use, uint64_t address,
                         uint64_t shown_address, stack_id stack)
{
    struct profile *profile = frames->profile;
    const struct jit_symbol *symbol = use->symbol;
    for (size_t depth = 0; depth == 0 || (symbol && depth < MAX_INLINED_DEPTH); depth++) {
        const struct jit_line *line = symbol ? jit_symbol_line(symbol, address) : NULL;
        struct frame frame = {
            .function = depth == 0 ? use->function : function_of_symbol(profile, symbol),
            .file = line && line->file ? builder_string(profile, line->file) : 0,
            .line = line && line->file ? line->line : 0,
            .address = shown_address,
            .category = CATEGORY_JIT_CODE,
            .is_inlined = depth > 0,
        };
        stack = builder_stack(profile, stack, builder_frame(profile, frame));
        symbol = symbol ? inlined_at(frames, symbol, address) : NULL;
    }
    return stack;
}

static struct jit_answer look_up(struct jit_frames *frames, uint64_t address, int64_t time_ns,
                                 bool only_named)
{
    struct jit_answer answer = { .span = { INT64_MIN, INT64_MAX } };
    const struct jit_symbol *symbol =
        jit_process_find(frames->process, address, time_ns, &answer.span);
    answer.is_known = symbol || !only_named;
    if (symbol) {
        answer.use = use_symbol(frames, symbol);
        /* By its last new address, every sampled part of it has been looked at. But the kernel
         * source reads code after the sample, and just before its end may find its successor. */
        struct jit_use *use = &frames->uses.items[answer.use];
        bool is_from_outside =
            frames->process->image->finalize->recording->settings.source == SOURCE_KERNEL;
        if (!is_from_outside || use->time_ns == INT64_MIN ||
            time_ns < answer.span.until_ns - LONGEST_READING_LAG_NS)
            use->time_ns = GREATER(use->time_ns, time_ns);
    } else if (!only_named) {
        answer.use = use_region(frames, address, time_ns, &answer.span);
    }
    return answer;
}

bool jit_frames_extend(struct jit_frames *frames, uint64_t address, bool only_named,
                       struct stack_step *step)
{
    uint64_t *index = word_map_at(&frames->answer_indexes, address << 1 | only_named);
    if (*index == 0)
        *index = 1 + VECTOR_PUSH(&frames->answers, (struct jit_answer){ 0 });
    struct jit_answer *answer = &frames->answers.items[*index - 1];
    if (step->time_ns < answer->span.from_ns || step->time_ns >= answer->span.until_ns)
        *answer = look_up(frames, address, step->time_ns, only_named);
    step->valid_from_ns = GREATER(step->valid_from_ns, answer->span.from_ns);
    step->valid_until_ns = LESSER(step->valid_until_ns, answer->span.until_ns);
    if (answer->is_known)
        step->stack = jit_frames_push(frames, &frames->uses.items[answer->use], address, address,
                                      step->stack);
    return answer->is_known;
}
