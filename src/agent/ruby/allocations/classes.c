#include "agent/ruby/allocations/classes.h"

#include "agent/ruby/vm.h"
#include "common/ruby/objects.h"

enum { INTERNAL_KIND_SHIFT = 12 };

static const char *(*name_of_internal_kind)(int kind);
static ruby_value (*is_kind_of)(ruby_value object, ruby_value class);
static const ruby_value *ractor_class;

/* By RUBY_TYPE_MASK. */
static const char *const type_names[RUBY_TYPE_MASK + 1] = {
    [0x01] = "Object",          [0x02] = "Class",   [0x03] = "Module",   [0x04] = "Float",
    [0x05] = "String",          [0x06] = "Regexp",  [0x07] = "Array",    [0x08] = "Hash",
    [0x09] = "Struct",          [0x0a] = "Integer", [0x0b] = "File",     [0x0c] = "data",
    [0x0d] = "MatchData",       [0x0e] = "Complex", [0x0f] = "Rational", [0x14] = "Symbol",
    [0x1c] = "included module",
};

static const char *const bookkeeping_kinds[] = {
    "callcache", "callinfo", "constcache", "ment", "data",
};

bool classes_prepare(void)
{
    name_of_internal_kind = (__typeof__(name_of_internal_kind))ruby_symbol("rb_imemo_name");
    is_kind_of = (__typeof__(is_kind_of))ruby_symbol("rb_obj_is_kind_of");
    ractor_class = ruby_symbol("rb_cRactor");
    return is_kind_of && ractor_class;
}

static struct class_description describe_internal(uintptr_t key)
{
    const char *kind = type_names[key & RUBY_TYPE_MASK];
    if ((key & RUBY_TYPE_MASK) == RUBY_TYPE_INTERNAL && name_of_internal_kind)
        kind = name_of_internal_kind((int)(key >> INTERNAL_KIND_SHIFT));
    char bytes[RUBY_MAX_NAME_BYTES];
    struct text text = { .bytes = bytes, .capacity = sizeof bytes };
    text_add(&text, "[internal ");
    text_add(&text, kind ? kind : "object");
    text_add(&text, "]");
    struct class_description description = { names_intern(bytes, text.size) };
    for (size_t i = 0; kind && i < COUNT_OF(bookkeeping_kinds); i++)
        description.is_bookkeeping |= strcmp(kind, bookkeeping_kinds[i]) == 0;
    return description;
}

struct class_description classes_describe(uintptr_t key)
{
    static const char anonymous[] = "#<Class>";
    if (key <= RUBY_INTERNAL_MASK)
        return describe_internal(key);
    struct ruby_class_name name;
    if (!ruby_class_name(&ruby_vm.target, &ruby_direct_memory, key, &name) || name.size == 0)
        return (struct class_description){ names_intern(anonymous, sizeof anonymous - 1),
                                           .may_be_renamed = true };
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++) {
        i += ruby_address_size(name.text + i, name.size - i);
        name.text[size++] = name.text[i];
    }
    return (struct class_description){ names_intern(name.text, size),
                                       .may_be_renamed = size < name.size };
}

bool classes_is_ractor(ruby_value value)
{
    const struct ruby_object *object = (const struct ruby_object *)value;
    return (object->flags & RUBY_TYPE_MASK) == RUBY_TYPE_DATA && object->class &&
           ruby_is_true(is_kind_of(value, *ractor_class));
}
