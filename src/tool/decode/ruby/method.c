#include "tool/decode/ruby/method.h"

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
    if (parts->fixed.owner_size == 0) {
        buffer_add_string(text, is_object ? "#<Object>" : "#<Class>");
        return;
    }
    buffer_add_string(text, is_object ? "#<" : "");
    add_without_addresses(text, parts->owner, parts->fixed.owner_size);
    buffer_add_string(text, is_object ? ">" : "");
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
    buffer_add_string(&text, prefixes[parts->fixed.code_kind]);
    if (parts->fixed.owner_kind != RUBY_OWNER_NONE) {
        size_t start = text.size;
        add_owner(&text, parts);
        function->owner = builder_bytes(profile, text.bytes + start, text.size - start);
        buffer_add_byte(&text, parts->fixed.owner_kind == RUBY_OWNER_CLASS ? '#' : '.');
    }
    buffer_add(&text, parts->name, parts->fixed.name_size);
    function->name = builder_bytes(profile, buffer_string(&text), text.size);
    buffer_free(&text);
}

function_id ruby_method_function(struct profile *profile, const struct ruby_method_parts *parts,
                                 const char *binary)
{
    struct function function = { .kind = FUNCTION_RUBY, .first_line = parts->fixed.first_line };
    add_names(profile, parts, &function);
    if (parts->fixed.code_kind == RUBY_CODE_C) {
        function.module = gems_module_of_binary(profile, binary);
    } else {
        function.file = builder_bytes(profile, parts->path, parts->fixed.path_size);
        function.module = gems_module_of_source(profile, profile_string(profile, function.file));
    }
    return builder_function(profile, function);
}
