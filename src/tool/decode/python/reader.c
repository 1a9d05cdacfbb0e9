/* Reads what the readers of Python wrote, inside the program or outside it. */
#include "tool/decode/python/heap.h"
#include "tool/decode/python/image.h"
#include "tool/decode/python/packages.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/process/python/versions.h"
#include "tool/util/file.h"

static struct python_image *python_of(struct image *image)
{
    struct python_image *python = image->states[READER_PYTHON];
    if (!python) {
        python = image->states[READER_PYTHON] = memory_allocate(1, sizeof *python);
        python->image = image;
        python->profile = image->finalize->profile;
    }
    return python;
}

static const char *path_of_binary(const struct profile *profile, struct binary *binary,
                                  uint64_t address)
{
    frame_id frame = symbolizer_resolve(binary, address).items[0];
    module_id id = profile->functions.items[profile->frames.items[frame].function].module;
    return profile_string(profile, profile->modules.items[id].path);
}

static void note_modes(struct profile *profile, uint32_t meters)
{
    if (meters & METER_BIT(METER_CALLS))
        builder_note(profile, NOTE_WARNING,
                     "-m calls is for Ruby and for instrumented native code, and does not see "
                     "Python's calls; use -m cpu for their time, or cProfile to count them");
    if (meters & METER_BIT(METER_OBJECTS))
        builder_note(profile, NOTE_WARNING,
                     "-m objects is for Ruby, and does not see Python's objects; -m heap charges "
                     "them to their lines");
}

static bool read_vm(struct python_image *python, struct cursor record)
{
    struct profile *profile = python->profile;
    struct python_vm_record vm;
    cursor_read(&record, &vm, sizeof vm);
    const struct image_module *module = image_module(python->image, frame_native_module(vm.in_vm));
    if (record.failed || !module)
        return false;
    python->image->finalize->states[READER_PYTHON] = python->image; /* there was a VM */
    note_modes(profile, python->image->finalize->recording->settings.meters);
    uint64_t *kind = word_map_at(&python->vm_modules, frame_native_module(vm.in_vm));
    if (vm.support != PYTHON_READABLE) {
        *kind = PYTHON_MODULE_UNREAD;
        builder_note(profile, NOTE_WARNING, "%s", python_support_text(vm.support, vm.version).text);
        return true;
    }
    const char *path = path_of_binary(profile, module->binary, frame_native_address(vm.in_vm));
    *kind = strstr(file_base_name(path), "python") ? PYTHON_MODULE_ALL_VM : PYTHON_MODULE_LINKED_IN;
    python->lacks_qualified_names |= vm.version < PYTHON_VERSION(11);
    facts_set_text(profile, languages[LANGUAGE_PYTHON].keyword,
                   python_version_text(vm.version).text);
    return true;
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    if (type == RECORD_PYTHON_VM)
        image->finalize->damaged_items += !read_vm(python_of(image), record);
    else if (type == RECORD_PYTHON_CODE)
        VECTOR_PUSH(&python_of(image)->code_records, record);
}

/* Only now is the version known for certain: another thread may have told of it. */
static void end_records(struct image *image)
{
    if (image->states[READER_PYTHON])
        python_name_codes(image->states[READER_PYTHON]);
}

static bool extend_stack(struct image *image, struct stack_step *step)
{
    struct python_image *python = image->states[READER_PYTHON];
    enum frame_kind kind = frame_kind_of(step->word);
    if (kind == FRAME_PYTHON)
        step->stack = python_stack_with_word(python_of(image), step->stack, step->word);
    else if (kind == FRAME_NATIVE && python &&
             word_map_find(&python->vm_modules, frame_native_module(step->word)))
        step->stack = python_stack_with_vm_code(python, step->stack, step->word);
    else
        return false;
    return true;
}

static void end_image(struct image *image)
{
    struct python_image *python = image->states[READER_PYTHON];
    if (!python)
        return;
    word_map_free(&python->vm_modules);
    word_map_free(&python->codes);
    word_map_free(&python->vm_frames);
    VECTOR_FREE(&python->code_records);
    free(python);
    image->states[READER_PYTHON] = NULL;
}

/* The agent finds a Python by the symbols that it exports. */
static void note_hidden_vm(struct profile *profile)
{
    const char *source = facts_text(profile, FACT_SOURCE);
    VECTOR_EACH(&profile->functions, function) {
        if (strcmp(profile_string(profile, function->name), "_PyEval_EvalFrameDefault") == 0 &&
            !(source && strcmp(source, "kernel") == 0))
            builder_note(profile, NOTE_WARNING,
                         "%s has Python linked into it but does not export its symbols, so there "
                         "are only native frames; link it with -rdynamic",
                         profile_string(profile, profile->modules.items[function->module].name));
    }
}

static void finish(struct finalize *finalize)
{
    const struct recording_settings *settings = &finalize->recording->settings;
    if (!finalize->states[READER_PYTHON])
        note_hidden_vm(finalize->profile);
    if (!facts_find(finalize->profile, languages[LANGUAGE_PYTHON].keyword))
        return;
    packages_name_binaries(finalize->profile);
    if (settings->meters & METER_BIT(METER_HEAP))
        python_heap_finish(finalize);
}

static const struct reader python_reader = {
    .id = READER_PYTHON,
    .read_record = read_record,
    .end_records = end_records,
    .extend_stack = extend_stack,
    .end_image = end_image,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, python_reader);
