#include "support/sketch.h"

#include <ctype.h>
#include <string.h>

#include "support/unit.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

static frame_id sketch_frame(struct profile *profile, char *text)
{
    if (text[0] == '[')
        return builder_pseudo_frame(profile, text,
                                    strcmp(text, FRAME_NAME_KERNEL) == 0 ? CATEGORY_KERNEL
                                    : strcmp(text, FRAME_NAME_GC) == 0   ? CATEGORY_GC_OTHER
                                                                         : CATEGORY_NATIVE);
    char mark = strchr("~&?%", text[0]) ? *text++ : 0;
    char *name = text;
    text = strrchr(name, ':');
    if (text && isdigit((unsigned char)text[1]))
        *text++ = '\0';
    else
        text = NULL;
    char *method = strchr(name, '#');
    const char *module = mark == '%' || mark == '?' ? "libc.so" : "app";
    struct function function = {
        .name = builder_string(profile, name),
        .owner = method ? builder_bytes(profile, name, method - name) : 0,
        .module = builder_module(profile, (struct module){ builder_string(profile, module) }),
        .file = builder_string(profile, !method ? "app.c"
                                        : text  ? "app.rb"
                                                : ""),
        .kind = method ? FUNCTION_INTERPRETED : FUNCTION_NATIVE,
        .flags = (mark == '~' ? FUNCTION_PLUMBING : 0) | (mark == '&' ? FUNCTION_ALLOCATOR : 0) |
                 (mark == '?' ? FUNCTION_UNNAMED : 0),
    };
    return builder_frame(profile, (struct frame){ .function = builder_function(profile, function),
                                                  .file = function.file,
                                                  .line = text ? strtoul(text, NULL, 10) : 0,
                                                  .category = method        ? CATEGORY_INTERPRETED
                                                              : mark == '%' ? CATEGORY_LIBRARY
                                                                            : CATEGORY_NATIVE });
}

stack_id sketch_stack(struct profile *profile, const char *frames)
{
    char *copy = memory_copy_string(frames);
    stack_id stack = 0;
    for (char *rest = *copy ? copy : NULL; rest;)
        stack = builder_stack(profile, stack, sketch_frame(profile, strsep(&rest, ";")));
    free(copy);
    return stack;
}

void sketch_labelled(struct profile *profile, const char *frames, const char *key,
                     const char *value, int64_t first, int64_t second)
{
    struct sample sample = { .stack = sketch_stack(profile, frames) };
    if (key) {
        string_id name = builder_string(profile, key);
        sample.labels = builder_labels(profile, 0, name, builder_string(profile, value));
    }
    uint32_t index = builder_sample(profile, sample);
    builder_add_to_sample(profile, index, 0, first);
    if (profile->metrics.count > 1)
        builder_add_to_sample(profile, index, 1, second);
}

void sketch_sample(struct profile *profile, const char *frames, int64_t first, int64_t second)
{
    sketch_labelled(profile, frames, NULL, NULL, first, second);
}

char *sketch_names(const struct profile *profile, stack_id stack)
{
    char *names = memory_copy_string("");
    for (; stack; stack = profile->stacks.items[stack].parent) {
        char *longer = memory_format(
            "%s%s%s", profile_string(profile, profile_leaf_function(profile, stack)->name),
            *names ? ";" : "", names);
        free(names);
        names = longer;
    }
    return names;
}

/* Of any width, so that every length of a stored number occurs. */
static uint64_t random_bits(uint64_t *seed, unsigned most)
{
    uint64_t bits = random_below(seed, UINT64_MAX);
    return bits >> (64 - most + random_below(seed, most));
}

static string_id random_text(struct profile *profile, uint64_t *seed)
{
    static const char *const texts[] = {
        "", "main", "a b", "\xff\n\033", "Größe#<=>", "x", "y", "z"
    };
    return builder_string(profile, texts[random_below(seed, COUNT_OF(texts))]);
}

static frame_id random_frame(struct profile *profile, uint64_t *seed)
{
    struct module module = { builder_format(profile, "module%d", (int)random_below(seed, 2)) };
    module.path = random_text(profile, seed);
    module.build_id = random_text(profile, seed);
    struct function function = { .module = builder_module(profile, module) };
    function.name = builder_format(profile, "f%d", (int)random_below(seed, 6));
    function.symbol = random_text(profile, seed);
    function.owner = random_text(profile, seed);
    function.file = builder_string(profile, "file");
    function.first_line = random_bits(seed, 32);
    function.kind = random_below(seed, FUNCTION_KIND_COUNT);
    function.flags = random_below(seed, 8);
    struct frame frame = { .function = builder_function(profile, function) };
    frame.file = random_text(profile, seed);
    frame.line = random_bits(seed, 32);
    frame.address = random_bits(seed, 64);
    frame.category = random_below(seed, CATEGORY_COUNT);
    frame.is_inlined = random_below(seed, 2);
    return builder_frame(profile, frame);
}

static void add_random_sample(struct profile *profile, uint64_t *seed)
{
    struct sample sample = { .stack = random_below(seed, profile->stacks.count) };
    for (uint64_t more = random_below(seed, 4); more > 0; more--)
        sample.stack = builder_stack(profile, sample.stack, random_frame(profile, seed));
    struct process process = { .pid = random_bits(seed, 22) };
    process.name = random_text(profile, seed);
    struct thread thread = { .process = builder_process(profile, process),
                             .tid = random_below(seed, 3) };
    thread.name = random_text(profile, seed);
    sample.thread = builder_thread(profile, thread);
    labels_id rest = random_below(seed, profile->labels.count);
    sample.labels =
        builder_labels(profile, rest, builder_string(profile, "op"), random_text(profile, seed));
    uint32_t index = builder_sample(profile, sample);
    builder_add_to_sample(profile, index, 0, -(int64_t)random_bits(seed, 40));
    builder_add_to_sample(profile, index, 1, (int64_t)random_bits(seed, 40));
    VECTOR_PUSH(&profile->events, (struct event){ (int64_t)profile->events.count * 1000,
                                                  (int64_t)random_bits(seed, 64), index });
}

static void add_random_attachments(struct profile *profile, uint64_t *seed)
{
    static const uint8_t bytes[] = { 0x90, 0x00, 0xc3 };
    frame_id frame = random_frame(profile, seed);
    function_id function = profile->frames.items[frame].function;
    uint64_t address = random_bits(seed, 63);
    struct code_line lines[] = { { address, builder_stack(profile, 0, frame) },
                                 { address + 2, 0 } };
    struct code_target target = { .address = random_bits(seed, 64) };
    target.name = random_text(profile, seed);
    VECTOR_PUSH(&profile->code,
                (struct code){ function, address, bytes, sizeof bytes,
                               arena_copy(&profile->arena, lines, sizeof lines), COUNT_OF(lines),
                               arena_copy(&profile->arena, &target, sizeof target), 1 });
    bool is_embedded = random_below(seed, 2);
    string_id text = random_text(profile, seed);
    VECTOR_PUSH(&profile->sources, (struct source){ text, 3, random_bits(seed, 64),
                                                    is_embedded ? "a\0b" : NULL, !is_embedded });
    uint32_t edge = builder_edge(profile, random_frame(profile, seed), function);
    profile->edges.items[edge].calls += (int64_t)random_bits(seed, 30);
    builder_add_to_edge(profile, edge, 1, (int64_t)random_bits(seed, 40));
    int64_t time_ns = (int64_t)profile->markers.count * NS_PER_MS;
    VECTOR_PUSH(&profile->markers,
                (struct marker){ time_ns, random_below(seed, profile->threads.count), text });
    VECTOR_PUSH(&profile->points, (struct point){ time_ns, (int64_t)random_bits(seed, 64),
                                                  profile->processes.count - 1, text,
                                                  builder_string(profile, UNIT_BYTES) });
}

struct profile *sketch_random(uint64_t seed, size_t sample_count)
{
    struct profile *profile = builder_create();
    builder_metric(profile, "credit", UNIT_COUNT, METRIC_ESTIMATED);
    profile->default_metric = profile->timeline_metric =
        builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    profile->architecture = ARCHITECTURE_AARCH64;
    for (size_t i = 0; i < sample_count; i++)
        add_random_sample(profile, &seed);
    for (int i = 0; i < 3; i++)
        add_random_attachments(profile, &seed);
    facts_set_text(profile, FACT_COMMAND, "./server --port 80");
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS, (int64_t)random_bits(&seed, 40));
    builder_note(profile, NOTE_HINT, "a hint");
    struct error error;
    assert_true(builder_finish(profile, &error));
    return profile;
}
