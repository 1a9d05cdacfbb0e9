/* Finalize's part of the kernel source: the kernel's frames, and other mount namespaces. */
#include "tool/decode/reader.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/spool/kernel.h"
#include "tool/decode/image.h"
#include "tool/formats/symbol_list.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/symbols/binary.h"
#include "tool/util/units.h"

#define KERNEL_ADDRESS_BITS (~frame_payload(UINT64_MAX))

struct kernel_state {
    bool is_same_boot;
    double scale; /* 0 unless the event was multiplexed */
    bool has_read_symbols;
    struct word_map entries;
};

/* Reading them takes far longer than the rest of a window, so they are kept from one to the next.
 */
static struct symbol_list symbols;
static int64_t symbols_read_ns;
#define SYMBOLS_LIFE_NS (300 * NS_PER_SECOND)

static struct kernel_state *state_of(const struct image *image)
{
    return image->finalize->states[READER_KERNEL];
}

static void read_source(struct image *image, struct cursor record)
{
    struct finalize *finalize = image->finalize;
    struct profile *profile = finalize->profile;
    const char *event = cursor_string(&record);
    if (state_of(image))
        return;
    struct kernel_state *state = memory_allocate(1, sizeof *state);
    char *boot = symbol_list_boot_id();
    state->is_same_boot = strcmp(boot, cursor_string(&record)) == 0;
    free(boot);
    finalize->states[READER_KERNEL] = state;
    facts_set_text(profile, FACT_SOURCE, "kernel");
    if (finalize->recording->settings.meters == METER_BIT(METER_EVENT))
        profile->metrics.items[finalize->metrics[METER_EVENT][0]].name =
            builder_string(profile, event);
}

static void read_root(struct image *image, struct cursor record)
{
    const uint64_t *index = word_map_find(&image->module_indexes, cursor_u32(&record));
    const char *root = cursor_string(&record);
    struct image_module *module = index ? &image->modules.items[*index] : NULL;
    if (module && !record.failed)
        module->binary = image_find_binary(image, &module->record, module->binary->identity.path,
                                           root, cursor_over(NULL, 0));
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    if (type == RECORD_KERNEL_SOURCE)
        read_source(image, record);
    else if (type == RECORD_KERNEL_ROOT)
        read_root(image, record);
    else if (type == RECORD_KERNEL_SCALE && state_of(image))
        cursor_read(&record, &state_of(image)->scale, sizeof(double));
    else if (type == RECORD_KERNEL_ENTRY && state_of(image))
        word_map_at(&state_of(image)->entries, cursor_u64(&record));
    else if (type == RECORD_KERNEL_LOSS)
        facts_add_number(image->finalize->profile, FACT_LOST_SAMPLES, UNIT_COUNT,
                         cursor_u32(&record));
}

/* A frame without a name adds nothing to the [kernel] above it. */
static void extend_with_kernel(struct profile *profile, struct kernel_state *state,
                               struct stack_step *step)
{
    if (!state->has_read_symbols && state->is_same_boot) {
        if (!symbols_read_ns) {
            symbol_list_read_kernel(&symbols, &(struct kernel_identity){ 0 });
            symbols_read_ns = clock_now_ns();
        }
        if (symbols.symbols.count == 0)
            builder_note(profile, NOTE_HINT, KERNEL_SYMBOLS_HIDDEN);
    }
    state->has_read_symbols = true;
    frame_id frame = symbol_list_frame(&symbols, profile, step->word | KERNEL_ADDRESS_BITS);
    if (frame)
        step->stack = builder_stack(profile, step->stack, frame);
}

/* Go's runtime has no unwind tables to say that these functions begin a stack. What lies
 * above them is left over from earlier calls. */
static bool is_go_root(const struct image *image, frame_word word)
{
    static const char *const roots[] = { "runtime.mstart",      "runtime.mcall",
                                         "runtime.systemstack", "runtime.morestack",
                                         "runtime.rt0_go",      "runtime.clone" };
    const struct profile *profile = image->finalize->profile;
    const struct image_module *module = image_module(image, frame_native_module(word));
    if (!module)
        return false;
    frame_id frame = symbolizer_resolve(module->binary, frame_native_address(word)).items[0];
    if (!module->binary->is_go)
        return false;
    const char *name = profile_string(
        profile, profile->functions.items[profile->frames.items[frame].function].name);
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        size_t length = strlen(roots[i]);
        if (strncmp(name, roots[i], length) == 0 && (!name[length] || name[length] == '.'))
            return true;
    }
    return false;
}

static bool is_truncated(const struct profile *profile, stack_id stack)
{
    while (profile->stacks.items[stack].parent)
        stack = profile->stacks.items[stack].parent;
    return strcmp(profile_string(profile, profile_leaf_function(profile, stack)->name),
                  FRAME_NAME_TRUNCATED) == 0;
}

static bool extend_stack(struct image *image, struct stack_step *step)
{
    struct profile *profile = image->finalize->profile;
    enum frame_kind kind = frame_kind_of(step->word);
    if (kind == FRAME_KERNEL && state_of(image)) {
        extend_with_kernel(profile, state_of(image), step);
        return true;
    }
    if (state_of(image) && word_map_find(&state_of(image)->entries, step->word)) {
        const struct image_module *module = image_module(image, frame_native_module(step->word));
        if (module)
            step->stack = builder_stack(
                profile, step->stack,
                symbolizer_resolve(module->binary, frame_native_address(step->word)).items[0]);
        return module != NULL;
    }
    if (kind == FRAME_NATIVE && is_go_root(image, step->word) && is_truncated(profile, step->stack))
        step->stack = 0;
    return false;
}

/* It saturates, and builder_finish() then refuses the profile. */
static int64_t scaled(int64_t value, double scale)
{
    return fabs((double)value * scale) < 0x1p62 ? llround((double)value * scale) : INT64_MAX;
}

static void scale_metric(struct profile *profile, uint32_t metric, double scale)
{
    profile->metrics.items[metric].flags |= METRIC_ESTIMATED;
    for (size_t i = metric; i < profile->sample_values.count; i += profile->metrics.count)
        profile->sample_values.items[i] = scaled(profile->sample_values.items[i], scale);
    for (size_t i = 0; metric == profile->timeline_metric && i < profile->events.count; i++)
        profile->events.items[i].value = scaled(profile->events.items[i].value, scale);
}

static void finish(struct finalize *finalize)
{
    struct kernel_state *state = finalize->states[READER_KERNEL];
    if (!state)
        return;
    if (state->scale > 1 && finalize->recording->settings.meters == METER_BIT(METER_EVENT))
        scale_metric(finalize->profile, finalize->metrics[METER_EVENT][0], state->scale);
    VECTOR_EACH(&symbols.symbols, symbol)
        symbol->frame = 0;
    if (!finalize->window || finalize->window->is_last ||
        clock_now_ns() - symbols_read_ns > SYMBOLS_LIFE_NS) {
        symbol_list_free(&symbols);
        symbols_read_ns = 0;
    }
    word_map_free(&state->entries);
    free(state);
}

static const struct reader kernel_reader = {
    .id = READER_KERNEL,
    .read_record = read_record,
    .extend_stack = extend_stack,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, kernel_reader);
