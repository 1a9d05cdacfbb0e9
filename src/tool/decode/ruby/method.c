#include "tool/decode/ruby/method.h"

#include <fnmatch.h>

#include "tool/decode/ruby/gems.h"
#include "tool/model/builder.h"
#include "tool/util/buffer.h"

bool ruby_method_parse(struct cursor bytes, struct ruby_method_parts *parts)
{
    cursor_read(&bytes, &parts->fixed, sizeof parts->fixed);
    parts->owner = cursor_bytes(&bytes, parts->fixed.owner_size);
    parts->name = cursor_bytes(&bytes, parts->fixed.name_size);
    parts->path = cursor_bytes(&bytes, parts->fixed.path_size);
    return !bytes.failed && parts->fixed.code_kind < RUBY_CODE_KIND_COUNT &&
           parts->fixed.owner_kind < RUBY_OWNER_KIND_COUNT;
}

static void add_without_addresses(struct buffer *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        i += ruby_address_size(bytes + i, size - i);
        buffer_add_byte(text, bytes[i]);
    }
}

static void add_owner(struct buffer *text, const struct ruby_method_parts *parts)
{
    bool is_object = parts->fixed.owner_kind == RUBY_OWNER_OBJECT;
    const char *opening = is_object                                          ? "#<"
                          : parts->fixed.owner_kind == RUBY_OWNER_REFINEMENT ? "#<refinement:"
                                                                             : "";
    buffer_add_string(text, opening);
    if (parts->fixed.owner_size == 0)
        buffer_add_string(text, is_object ? "Object" : "#<Class>");
    add_without_addresses(text, parts->owner, parts->fixed.owner_size);
    buffer_add_string(text, *opening ? ">" : "");
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* Rails and Tilt compile a template to a method whose name ends in numbers that differ in every
 * process. Plain ERB evaluates it inside whichever method gave the binding. */
static bool is_template(const char *path, const struct ruby_method_parts *parts)
{
    char name[RUBY_MAX_NAME_BYTES + 1];
    *(char *)mempcpy(name, parts->name, LESSER(parts->fixed.name_size, sizeof name - 1)) = '\0';
    if (matches("@(*__[0-9][0-9][0-9][0-9][0-9]+([0-9])_+([0-9])|__tilt_+([0-9]))", name))
        return true;
    bool is_defined =
        parts->fixed.code_kind == RUBY_CODE_BODY && parts->fixed.owner_kind != RUBY_OWNER_NONE;
    return !is_defined && matches("@(*.@(erb|rhtml|haml|slim|builder|jbuilder)|?erb[)])", path);
}

/* The template's path from its views folder, as Rails logs it, or else its last part: either is the
 * same in every copy of the program. NULL for other code. */
static const char *template_name(const char *path, const struct ruby_method_parts *parts)
{
    static const char folder[] = "/views/";
    if (!*path || !is_template(path, parts))
        return NULL;
    const char *name = basename(path);
    for (const char *views = path; (views = strstr(views, folder)); views++)
        name = views + strlen(folder);
    return name;
}

static void add_names(struct profile *profile, const struct ruby_method_parts *parts,
                      struct function *function)
{
    static const char *const prefixes[RUBY_CODE_KIND_COUNT] = {
        [RUBY_CODE_BODY] = "",
        [RUBY_CODE_BLOCK] = "block in ",
        [RUBY_CODE_RESCUE] = "rescue in ",
        [RUBY_CODE_ENSURE] = "ensure in ",
        [RUBY_CODE_EVAL] = "eval in ",
        [RUBY_CODE_C] = "",
    };
    struct buffer text = { 0 };
    enum ruby_code_kind kind = parts->fixed.code_kind;
    const char *template = template_name(profile_string(profile, function->file), parts);
    if (!template || kind != RUBY_CODE_EVAL)
        buffer_add_string(&text, prefixes[kind]);
    if (template) {
        buffer_add_string(&text, template);
    } else {
        enum ruby_owner_kind owner = parts->fixed.owner_kind;
        if (owner != RUBY_OWNER_NONE) {
            size_t start = text.size;
            add_owner(&text, parts);
            function->owner = builder_bytes(profile, text.bytes + start, text.size - start);
            buffer_add_byte(
                &text, owner == RUBY_OWNER_SINGLETON || owner == RUBY_OWNER_OBJECT ? '.' : '#');
        }
        buffer_add(&text, parts->name, parts->fixed.name_size);
    }
    function->name = builder_bytes(profile, buffer_string(&text), text.size);
    buffer_free(&text);
}

function_id ruby_method_function(struct profile *profile, const struct ruby_method_parts *parts,
                                 const char *binary)
{
    struct function function = { .kind = FUNCTION_INTERPRETED,
                                 .first_line = parts->fixed.first_line };
    if (parts->fixed.code_kind == RUBY_CODE_C) {
        function.module = gems_module_of_binary(profile, binary);
    } else {
        function.file = builder_bytes(profile, parts->path, parts->fixed.path_size);
        function.module = gems_module_of_source(profile, profile_string(profile, function.file));
    }
    add_names(profile, parts, &function);
    return builder_function(profile, function);
}
