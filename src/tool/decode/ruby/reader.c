/* Reads what the Ruby agent wrote. */
#include "tool/decode/ruby/image.h"
#include "tool/decode/ruby/method.h"
#include "tool/decode/ruby/waits.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"

static struct ruby_image *ruby_of(struct image *image)
{
    struct ruby_image *ruby = image->states[READER_RUBY];
    if (!ruby) {
        ruby = image->states[READER_RUBY] = memory_allocate(1, sizeof *ruby);
        ruby->image = image;
        ruby->profile = image->finalize->profile;
    }
    return ruby;
}

/* NULL when the word is in no module that the spool knows. */
static const char *path_of_binary(const struct ruby_image *ruby, frame_word word)
{
    const struct image_module *module = frame_kind_of(word) == FRAME_NATIVE
                                            ? image_module(ruby->image, frame_native_module(word))
                                            : NULL;
    if (!module)
        return NULL;
    const struct profile *profile = ruby->profile;
    frame_id frame = symbolizer_resolve(module->binary, frame_native_address(word)).items[0];
    module_id id = profile->functions.items[profile->frames.items[frame].function].module;
    return profile_string(profile, profile->modules.items[id].path);
}

static void note_access(struct profile *profile, const struct ruby_vm_record *vm)
{
    static const char effect[] =
        "so Ruby frames come from its public API: they are taken at the next safe point, which "
        "shifts lines, blocks go by their method's name, and native frames are not interleaved";
    switch (vm->access) {
    case RUBY_ACCESS_API_UNKNOWN_VERSION:
        builder_note(profile, NOTE_WARNING,
                     "chiri does not know the layout of Ruby %s, %s; use Ruby 3.1 to 4.0, or a "
                     "newer chiri",
                     vm->version, effect);
        break;
    case RUBY_ACCESS_API_CHECK_FAILED:
        builder_note(profile, NOTE_WARNING,
                     "this build of Ruby %s failed chiri's check of its %s, %s; use a release "
                     "build of Ruby",
                     vm->version, vm->failed_check, effect);
        break;
    case RUBY_ACCESS_API_ASKED_FOR:
        builder_note(profile, NOTE_WARNING, "CHIRI_RUBY_FRAMES is api, %s; unset it", effect);
        break;
    case RUBY_ACCESS_NONE:
        builder_note(profile, NOTE_WARNING,
                     "this Ruby does not export the functions that give Ruby frames, so there are "
                     "none; use Ruby 3.1 to 4.0, linked with -rdynamic if libruby is static");
        break;
    default:
        break;
    }
}

static void note_unknown(const struct ruby_image *ruby, const struct ruby_vm_record *vm)
{
    if (vm->unknown & RUBY_UNKNOWN_EXEC)
        builder_note(ruby->profile, NOTE_WARNING,
                     "chiri cannot find the interpreter's native frames in this build of Ruby %s, "
                     "so Ruby frames follow all native ones; use a release build of Ruby",
                     vm->version);
    if (vm->unknown & RUBY_UNKNOWN_LOCK)
        builder_note(
            ruby->profile, NOTE_WARNING,
            "chiri cannot find the GVL in this build of Ruby %s, so waits for it count as other "
            "waits, and the collector may be known only by its functions' names; use a newer chiri",
            vm->version);
}

static bool read_vm(struct ruby_image *ruby, struct cursor record)
{
    struct ruby_vm_record vm;
    cursor_read(&record, &vm, sizeof vm);
    const char *path = path_of_binary(ruby, vm.in_vm);
    if (!path)
        return false;
    vm.version[sizeof vm.version - 1] = vm.failed_check[sizeof vm.failed_check - 1] = '\0';
    ruby->vm_module = frame_native_module(vm.in_vm);
    ruby->is_module_all_vm = ruby_is_path_of_vm(path);
    if (vm.access != RUBY_ACCESS_NONE)
        facts_set_text(ruby->profile, FACT_RUBY, vm.version);
    note_access(ruby->profile, &vm);
    note_unknown(ruby, &vm);
    return true;
}

static bool read_method(struct ruby_image *ruby, struct cursor record)
{
    struct profile *profile = ruby->profile;
    uint32_t number = cursor_u32(&record);
    struct ruby_method_parts parts;
    if (!ruby_method_parse(cursor_slice(&record, cursor_left(&record)), &parts))
        return false;
    bool is_extension =
        parts.fixed.function && frame_native_module(parts.fixed.function) != ruby->vm_module;
    const char *binary = is_extension ? path_of_binary(ruby, parts.fixed.function) : NULL;
    struct frame frame = { .function = ruby_method_function(profile, &parts, binary) };
    frame.file = profile->functions.items[frame.function].file;
    frame.category = parts.fixed.code_kind != RUBY_CODE_C ? CATEGORY_INTERPRETED
                     : is_extension                       ? CATEGORY_LIBRARY
                                                          : CATEGORY_VM;
    *word_map_at(&ruby->methods, number) = builder_frame(profile, frame);
    return true;
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    if (type == RECORD_RUBY_VM) {
        image->finalize->damaged_items += !read_vm(ruby_of(image), record);
    } else if (type == RECORD_RUBY_METHOD) {
        VECTOR_PUSH(&ruby_of(image)->method_records, record);
    } else if (type == RECORD_RUBY_DEFERRED) {
        struct ruby_image *ruby = ruby_of(image);
        uint32_t ticket = cursor_u32(&record);
        *word_map_at(&ruby->tickets, ticket) = VECTOR_PUSH(&ruby->answers, record) + 1;
    }
}

/* Only now is the VM's module known for certain: another thread may have told of it. */
static void end_records(struct image *image)
{
    struct ruby_image *ruby = image->states[READER_RUBY];
    if (!ruby)
        return;
    VECTOR_EACH(&ruby->method_records, record)
        image->finalize->damaged_items += !read_method(ruby, *record);
}

static bool extend_stack(struct image *image, struct stack_step *step)
{
    const struct ruby_image *ruby = image->states[READER_RUBY];
    if (ruby)
        step->word = ruby_waits_refine(ruby->profile, step->stack, step->word);
    enum frame_kind kind = frame_kind_of(step->word);
    if (kind == FRAME_RUBY)
        step->stack = ruby_stack_with_word(ruby_of(image), step->stack, step->word);
    else if (kind == FRAME_NATIVE && ruby && ruby->vm_module &&
             frame_native_module(step->word) == ruby->vm_module)
        step->stack =
            ruby_stack_with_vm_code(ruby_of(image), step->stack, frame_native_address(step->word));
    else
        return false;
    return true;
}

static void end_image(struct image *image)
{
    struct ruby_image *ruby = image->states[READER_RUBY];
    if (!ruby)
        return;
    word_map_free(&ruby->methods);
    word_map_free(&ruby->tickets);
    word_map_free(&ruby->vm_frames);
    VECTOR_FREE(&ruby->method_records);
    VECTOR_FREE(&ruby->answers);
    free(ruby);
    image->states[READER_RUBY] = NULL;
}

static const struct reader ruby_reader = {
    .id = READER_RUBY,
    .read_record = read_record,
    .end_records = end_records,
    .extend_stack = extend_stack,
    .end_image = end_image,
};
REGISTRY_ADD(chiri_readers, ruby_reader);
