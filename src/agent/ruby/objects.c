#include "agent/ruby/objects.h"

#include "agent/ruby/api.h"

enum { MAX_CLASS_VARIABLES = 256, MAX_SINGLETON_DEPTH = 4, MAX_OPERATOR_ID = 0x100 };

static const struct ruby_symbols *symbols;
static ruby_id name_variable;
static ruby_id temporary_name_variable; /* of a class inside an anonymous one */
static ruby_id attached_variable;

static bool read_typed(enum ruby_care care, ruby_value value, uintptr_t type,
                       struct ruby_object *object)
{
    return ruby_read_object(care, value, object) && (object->flags & RUBY_TYPE_MASK) == type;
}

bool ruby_string_read(enum ruby_care care, ruby_value string, char *into, size_t room, size_t *kept)
{
    struct ruby_object object;
    if (!read_typed(care, string, RUBY_TYPE_STRING, &object))
        return false;
    size_t size = object.fields[0];
    uintptr_t bytes = string + offsetof(struct ruby_object, fields[1]);
    if (object.flags & RUBY_STRING_IS_APART) {
        bytes = object.fields[1];
    } else if (ruby_layout->has_short_strings) {
        size = object.flags >> RUBY_SHORT_STRING_LENGTH_SHIFT & RUBY_SHORT_STRING_LENGTH_MASK;
        bytes = string + offsetof(struct ruby_object, fields);
    }
    *kept = LESSER(size, room);
    return ruby_read(care, bytes + size - *kept, into, *kept);
}

size_t ruby_string_text(enum ruby_care care, ruby_value string, char *into, size_t room)
{
    size_t kept;
    return ruby_string_read(care, string, into, room, &kept) ? kept : 0;
}

ruby_value ruby_array_item(enum ruby_care care, ruby_value array, size_t index)
{
    struct ruby_object object;
    if (!read_typed(care, array, RUBY_TYPE_ARRAY, &object))
        return 0;
    size_t count = object.fields[0];
    uintptr_t items = object.fields[2];
    if (object.flags & RUBY_ARRAY_IS_EMBEDDED) {
        count = object.flags >> RUBY_ARRAY_LENGTH_SHIFT & ruby_layout->array_length_mask;
        items = array + offsetof(struct ruby_object, fields);
    }
    return index < count ? ruby_read_word(care, items + index * sizeof(ruby_value)) : 0;
}

static ruby_value string_of_serial(enum ruby_care care, ruby_value by_serial, size_t serial)
{
    ruby_value pairs = ruby_array_item(care, by_serial, serial / RUBY_SYMBOLS_PER_ARRAY);
    return ruby_array_item(care, pairs, serial % RUBY_SYMBOLS_PER_ARRAY * 2);
}

size_t ruby_id_text(enum ruby_care care, ruby_id id, char *into, size_t room)
{
    /* An operator's ID is its serial number. */
    size_t serial = id <= MAX_OPERATOR_ID ? id : id >> RUBY_ID_SERIAL_SHIFT;
    return ruby_string_text(care, string_of_serial(care, symbols->by_serial, serial), into, room);
}

/* The readers of attributes leave `value` alone for a class that has no such attribute, and give
 * false when the class cannot be read. */

static bool variable_in_table(enum ruby_care care, ruby_value class, ruby_id name,
                              ruby_value *value)
{
    uintptr_t extension = ruby_read_word(care, class + ruby_layout->class_variables);
    uintptr_t address;
    struct ruby_table table = { 0 };
    if (!extension || !ruby_read(care, extension + sizeof address, &address, sizeof address) ||
        (address && !ruby_read(care, address, &table, sizeof table)))
        return false;
    size_t end = LESSER(table.entry_bound, table.first_entry + MAX_CLASS_VARIABLES);
    for (size_t i = table.first_entry; i < end; i++) {
        struct ruby_table_entry entry;
        if (!ruby_read(care, table.entries + i * sizeof entry, &entry, sizeof entry))
            return false;
        if (entry.key == name) {
            *value = entry.value;
            break;
        }
    }
    return true;
}

static bool is_class_or_module(uintptr_t flags)
{
    uintptr_t type = flags & RUBY_TYPE_MASK;
    return type == RUBY_TYPE_CLASS || type == RUBY_TYPE_MODULE;
}

/* Shapes never move or change, and Ruby's two functions only follow their links. */
static bool variable_in_shape(enum ruby_care care, ruby_value class, ruby_id name,
                              ruby_value *value)
{
    uintptr_t flags = ruby_read_word(care, class);
    uintptr_t values;
    uint32_t index;
    if (!is_class_or_module(flags) ||
        !ruby_read(care, class + ruby_layout->class_variables, &values, sizeof values))
        return false;
    if (!values || !ruby_api.rb_shape_get_iv_index(ruby_api.rb_shape_get_shape_by_id(flags >> 32),
                                                   name, &index))
        return true;
    return ruby_read(care, values + index * sizeof *value, value, sizeof *value);
}

static bool class_attribute(enum ruby_care care, ruby_value class, ruby_id name, size_t field,
                            ruby_value *value)
{
    switch (ruby_layout->class_storage) {
    case RUBY_CLASS_IN_TABLE:
        return variable_in_table(care, class, name, value);
    case RUBY_CLASS_IN_SHAPE:
        return variable_in_shape(care, class, name, value);
    default:
        return ruby_read(care, class + field, value, sizeof *value);
    }
}

static bool is_singleton(uintptr_t flags)
{
    return (flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && (flags & ruby_layout->singleton_flag);
}

/* Gives 0 for the singleton class of an object that is no class or module. */
static bool find_attached_class(enum ruby_care care, ruby_value singleton, ruby_value *class)
{
    ruby_value attached = 0;
    struct ruby_object object = { 0 };
    if (!class_attribute(care, singleton, attached_variable, ruby_layout->class_attached,
                         &attached) ||
        (ruby_is_pointer(attached) && !ruby_read_object(care, attached, &object)))
        return false;
    *class = is_class_or_module(object.flags) ? attached : 0;
    return (object.flags & RUBY_TYPE_MASK) != RUBY_TYPE_MOVED;
}

static bool read_own_name(enum ruby_care care, ruby_value class, struct ruby_class_name *name)
{
    ruby_value text = 0;
    size_t field = ruby_layout->class_name;
    if (!class_attribute(care, class, name_variable, field, &text) ||
        (!text && !class_attribute(care, class, temporary_name_variable, field, &text)))
        return false;
    return !ruby_is_pointer(text) ||
           ruby_string_read(care, text, name->text, sizeof name->text, &name->size);
}

bool ruby_class_name(enum ruby_care care, ruby_value class, struct ruby_class_name *name)
{
    struct ruby_object object;
    name->kind = RUBY_OWNER_CLASS;
    name->size = 0;
    for (int depth = 0; depth < MAX_SINGLETON_DEPTH; depth++) {
        if (!ruby_read_object(care, class, &object))
            return depth > 0 && !ruby_is_pointer(class);
        if (is_singleton(object.flags)) {
            ruby_value attached;
            if (!find_attached_class(care, class, &attached))
                return false;
            if (name->kind == RUBY_OWNER_CLASS)
                name->kind = attached ? RUBY_OWNER_SINGLETON : RUBY_OWNER_OBJECT;
            /* The class of an object's singleton class is the singleton of the object's class. */
            class = attached ? attached : object.class;
        } else if (is_class_or_module(object.flags)) {
            return read_own_name(care, class, name);
        } else if ((object.flags & RUBY_TYPE_MASK) == RUBY_TYPE_INCLUDED) {
            class = object.class;
        } else {
            return false;
        }
    }
    return true;
}

/* The table is not exported. It starts with the serial number of the newest symbol, or the next. */
static const struct ruby_symbols *find_symbols(uintptr_t start, uintptr_t end)
{
    enum { MAX_NEWER_SYMBOLS = 1 << 24 };
    ruby_id id = ruby_api.rb_intern("__chiri_symbol__");
    ruby_value string = ruby_api.rb_id2str(id);
    uint32_t serial = (uint32_t)(id >> RUBY_ID_SERIAL_SHIFT);
    for (uintptr_t address = align_up(start, sizeof address);
         address + sizeof(struct ruby_symbols) <= end; address += sizeof address) {
        const struct ruby_symbols *table = (const struct ruby_symbols *)address;
        if (*(const uint64_t *)address - serial < MAX_NEWER_SYMBOLS &&
            ruby_is_pointer(table->by_text) &&
            string_of_serial(RUBY_READ_PROBED, table->by_serial, serial) == string)
            return table;
    }
    return NULL;
}

bool ruby_objects_prepare(uintptr_t data_start, uintptr_t data_end)
{
    name_variable = ruby_api.rb_intern("__classpath__");
    temporary_name_variable = ruby_api.rb_intern("__tmp_classpath__");
    attached_variable = ruby_api.rb_intern("__attached__");
    symbols = find_symbols(data_start, data_end);
    return symbols && (ruby_layout->class_storage != RUBY_CLASS_IN_SHAPE ||
                       (ruby_api.rb_shape_get_shape_by_id && ruby_api.rb_shape_get_iv_index));
}
