/* Turns code objects into functions. */
#include "tool/decode/python/image.h"
#include "tool/decode/python/packages.h"
#include "tool/decode/python/scopes.h"
#include "tool/disasm/source_file.h"
#include "tool/model/builder.h"
#include "tool/model/language.h"

struct source_scopes {
    struct buffer text;
    struct scopes scopes;
};

struct qualifier {
    struct word_map indexes; /* by path: of a file, plus one */
    VECTOR(struct source_scopes) files;
};

static string_id qualify(struct qualifier *qualifier, struct profile *profile,
                         const struct function *function)
{
    uint64_t *index = word_map_at(&qualifier->indexes, function->file);
    if (!*index) {
        struct source_scopes file = { 0 };
        if (source_file_read(profile_string(profile, function->file), &file.text))
            file.scopes = scopes_parse(buffer_string(&file.text));
        *index = VECTOR_PUSH(&qualifier->files, file) + 1;
    }
    char *text = scopes_qualify(&qualifier->files.items[*index - 1].scopes,
                                profile_string(profile, function->name), function->first_line);
    string_id name = builder_string(profile, text);
    free(text);
    return name;
}

/* The class of Class.method, and of Class.method.<locals>.inner. */
static string_id owner_of(struct profile *profile, const char *name)
{
    const char *locals = strstr(name, ".<locals>");
    const char *dot = memrchr(name, '.', locals ? (size_t)(locals - name) : strlen(name));
    return dot ? builder_bytes(profile, name, (size_t)(dot - name)) : 0;
}

static bool read_code(struct python_image *python, struct qualifier *qualifier,
                      struct cursor record)
{
    struct profile *profile = python->profile;
    uint32_t number = cursor_u32(&record);
    struct python_code code;
    cursor_read(&record, &code, offsetof(struct python_code, text));
    const uint8_t *name = cursor_bytes(&record, code.name_size);
    const uint8_t *path = cursor_bytes(&record, code.path_size);
    if (record.failed)
        return false;
    struct function function = { .name = builder_bytes(profile, name, code.name_size),
                                 .file = builder_bytes(profile, path, code.path_size),
                                 .first_line = code.first_line,
                                 .kind = FUNCTION_INTERPRETED,
                                 .flags = LANGUAGE_PYTHON << FUNCTION_LANGUAGE_SHIFT };
    if (python->lacks_qualified_names)
        function.name = qualify(qualifier, profile, &function);
    function.owner = owner_of(profile, profile_string(profile, function.name));
    function.module = packages_module_of_source(profile, profile_string(profile, function.file));
    struct frame frame = { builder_function(profile, function), function.file,
                           .category = CATEGORY_INTERPRETED };
    *word_map_at(&python->codes, number) = builder_frame(profile, frame);
    return true;
}

void python_name_codes(struct python_image *python)
{
    struct qualifier qualifier = { 0 };
    VECTOR_EACH(&python->code_records, record)
        python->image->finalize->damaged_items += !read_code(python, &qualifier, *record);
    VECTOR_EACH(&qualifier.files, file) {
        buffer_free(&file->text);
        VECTOR_FREE(&file->scopes.statements);
    }
    VECTOR_FREE(&qualifier.files);
    word_map_free(&qualifier.indexes);
}
