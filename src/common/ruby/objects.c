#include "common/ruby/objects.h"

enum { MAX_CLASS_VARIABLES = 256, MAX_CLASS_LINKS = 6, MAX_PROBES = 64, MAX_OPERATOR_ID = 0x100 };

static bool read_typed(struct stack_window *memory, ruby_value value, uintptr_t type,
                       struct ruby_object *object)
{
    return ruby_read_object(memory, value, object) && (object->flags & RUBY_TYPE_MASK) == type;
}

bool ruby_string_read(const struct ruby_target *target, struct stack_window *memory,
                      ruby_value string, char *into, size_t room, size_t *kept)
{
    struct ruby_object object;
    if (!read_typed(memory, string, RUBY_TYPE_STRING, &object))
        return false;
    size_t size = object.fields[0];
    uintptr_t bytes = string + offsetof(struct ruby_object, fields[1]);
    if (object.flags & RUBY_STRING_IS_APART) {
        bytes = object.fields[1];
    } else if (target->layout.has_short_strings) {
        size = object.flags >> RUBY_SHORT_STRING_LENGTH_SHIFT & RUBY_SHORT_STRING_LENGTH_MASK;
        bytes = string + offsetof(struct ruby_object, fields);
    }
    *kept = LESSER(size, room);
    return window_read(memory, bytes + size - *kept, into, *kept);
}

size_t ruby_string_text(const struct ruby_target *target, struct stack_window *memory,
                        ruby_value string, char *into, size_t room)
{
    size_t kept;
    return ruby_string_read(target, memory, string, into, room, &kept) ? kept : 0;
}

ruby_value ruby_array_item(const struct ruby_target *target, struct stack_window *memory,
                           ruby_value array, size_t index)
{
    struct ruby_object object;
    if (!read_typed(memory, array, RUBY_TYPE_ARRAY, &object))
        return 0;
    size_t count = object.fields[0];
    uintptr_t items = object.fields[2];
    if (object.flags & RUBY_ARRAY_IS_EMBEDDED) {
        count = object.flags >> RUBY_ARRAY_LENGTH_SHIFT & target->layout.array_length_mask;
        items = array + offsetof(struct ruby_object, fields);
    }
    return index < count ? ruby_read_word(memory, items + index * sizeof(ruby_value)) : 0;
}

/* An operator's ID is its serial number. */
static size_t serial_of(ruby_id id)
{
    return id <= MAX_OPERATOR_ID ? id : id >> RUBY_ID_SERIAL_SHIFT;
}

ruby_value ruby_id_string(const struct ruby_target *target, struct stack_window *memory, ruby_id id)
{
    ruby_value arrays =
        ruby_read_word(memory, target->symbols + offsetof(struct ruby_symbols, by_serial));
    ruby_value pairs =
        ruby_array_item(target, memory, arrays, serial_of(id) / RUBY_SYMBOLS_PER_ARRAY);
    return ruby_array_item(target, memory, pairs, serial_of(id) % RUBY_SYMBOLS_PER_ARRAY * 2);
}

size_t ruby_id_text(const struct ruby_target *target, struct stack_window *memory, ruby_id id,
                    char *into, size_t room)
{
    return ruby_string_text(target, memory, ruby_id_string(target, memory, id), into, room);
}

static bool is_definition(struct stack_window *memory, ruby_value entry)
{
    uintptr_t definition = ruby_read_word(memory, entry + offsetof(struct ruby_object, fields));
    uintptr_t type =
        definition ? ruby_read_word(memory, definition) & RUBY_DEFINITION_TYPE_MASK : 0;
    return type != RUBY_DEFINITION_INHERITED && type != RUBY_DEFINITION_UNDEFINED;
}

/* Once a module is prepended to a class, the class's own methods are in an ancestor that stands for
 * it. */
static ruby_value origin_of(const struct ruby_target *target, struct stack_window *memory,
                            ruby_value class)
{
    struct ruby_object object;
    ruby_value ancestor = class;
    for (int links = 0; links < MAX_PROBES && ruby_is_pointer(ancestor); links++) {
        ancestor = ruby_read_word(memory, ancestor + target->layout.class_super);
        if (!read_typed(memory, ancestor, RUBY_TYPE_INCLUDED, &object))
            break;
        if (object.class == class)
            return ancestor;
    }
    return class;
}

bool ruby_class_defines(const struct ruby_target *target, struct stack_window *memory,
                        ruby_value class, ruby_id name)
{
    const struct ruby_layout *layout = &target->layout;
    class = origin_of(target, memory, class);
    if (ruby_is_pointer(class) && layout->class_storage == RUBY_CLASS_IN_TABLE)
        class = ruby_read_word(memory, class + layout->class_variables);
    uintptr_t address =
        ruby_is_pointer(class) ? ruby_read_word(memory, class + layout->class_methods) : 0;
    struct ruby_id_table table;
    if (!ruby_is_pointer(address) || !window_read(memory, address, &table, sizeof table))
        return false;
    /* The table is probed quadratically. */
    for (size_t probe = 0, index = serial_of(name); probe < LESSER(table.capacity, MAX_PROBES);
         index += ++probe) {
        struct ruby_id_table_item item;
        if (!window_read(memory, table.items + index % table.capacity * sizeof item, &item,
                         sizeof item))
            return false;
        if (item.serial == serial_of(name))
            return is_definition(memory, item.value);
        if (!item.has_collided)
            break;
    }
    return false;
}

/* The readers of attributes leave `value` alone for a class that has no such attribute, and give
 * false when the class cannot be read. */

static bool variable_in_table(const struct ruby_target *target, struct stack_window *memory,
                              ruby_value class, ruby_id name, ruby_value *value)
{
    uintptr_t extension = ruby_read_word(memory, class + target->layout.class_variables);
    uintptr_t address;
    struct ruby_table table = { 0 };
    if (!extension || !window_read(memory, extension + sizeof address, &address, sizeof address) ||
        (address && !window_read(memory, address, &table, sizeof table)))
        return false;
    size_t end = LESSER(table.entry_bound, table.first_entry + MAX_CLASS_VARIABLES);
    for (size_t i = table.first_entry; i < end; i++) {
        struct ruby_table_entry entry;
        if (!window_read(memory, table.entries + i * sizeof entry, &entry, sizeof entry))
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

/* A shape is its parent with one more variable, or with some other change. */
static bool variable_in_shape(const struct ruby_target *target, struct stack_window *memory,
                              ruby_value class, ruby_id name, ruby_value *value)
{
    uintptr_t flags = ruby_read_word(memory, class);
    uintptr_t values;
    if (!is_class_or_module(flags) ||
        !window_read(memory, class + target->layout.class_variables, &values, sizeof values))
        return false;
    struct ruby_shape shape = { .parent = (uint32_t)(flags >> 32) };
    for (size_t i = 0; values && shape.parent != UINT32_MAX && i < MAX_CLASS_VARIABLES; i++) {
        if (!window_read(memory, target->shapes + shape.parent * sizeof shape, &shape,
                         sizeof shape))
            return false;
        if (shape.variable == name && shape.type == RUBY_SHAPE_OF_VARIABLE)
            return window_read_word(memory, values + (shape.variable_count - 1) * sizeof *value,
                                    value);
    }
    return true;
}

static bool class_attribute(const struct ruby_target *target, struct stack_window *memory,
                            ruby_value class, ruby_id name, size_t field, ruby_value *value)
{
    switch (target->layout.class_storage) {
    case RUBY_CLASS_IN_TABLE:
        return variable_in_table(target, memory, class, name, value);
    case RUBY_CLASS_IN_SHAPE:
        return variable_in_shape(target, memory, class, name, value);
    default:
        return window_read(memory, class + field, value, sizeof *value);
    }
}

static bool is_singleton(const struct ruby_target *target, uintptr_t flags)
{
    return (flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && (flags & target->layout.singleton_flag);
}

/* Gives 0 for the singleton class of an object that is no class or module. */
static bool find_attached_class(const struct ruby_target *target, struct stack_window *memory,
                                ruby_value singleton, ruby_value *class)
{
    ruby_value attached = 0;
    struct ruby_object object = { 0 };
    if (!class_attribute(target, memory, singleton, target->attached_variable,
                         target->layout.class_attached, &attached) ||
        (ruby_is_pointer(attached) && !ruby_read_object(memory, attached, &object)))
        return false;
    *class = is_class_or_module(object.flags) ? attached : 0;
    return (object.flags & RUBY_TYPE_MASK) != RUBY_TYPE_MOVED;
}

static bool read_own_name(const struct ruby_target *target, struct stack_window *memory,
                          ruby_value class, struct ruby_class_name *name)
{
    ruby_value text = 0;
    size_t field = target->layout.class_name;
    if (!class_attribute(target, memory, class, target->name_variable, field, &text) ||
        (!text &&
         !class_attribute(target, memory, class, target->temporary_name_variable, field, &text)))
        return false;
    return !ruby_is_pointer(text) ||
           ruby_string_read(target, memory, text, name->text, sizeof name->text, &name->size);
}

static void set_name(struct ruby_class_name *name, const char *text)
{
    name->size = strlen(text);
    memcpy(name->text, text, name->size);
}

/* Calls a module without a name #<Module>, unless it is a refinement: then `name` stays empty. */
static bool name_anonymous_module(const struct ruby_target *target, struct stack_window *memory,
                                  ruby_value class, struct ruby_class_name *name)
{
    static const char refinement[] = "Refinement";
    /* Past its singleton class, and the modules that it is extended with. */
    struct ruby_object object;
    for (int links = 0; links < MAX_PROBES; links++) {
        if (!ruby_read_object(memory, class, &object))
            return false;
        if (is_class_or_module(object.flags) && !is_singleton(target, object.flags))
            break;
        class = ruby_read_word(memory, class + target->layout.class_super);
    }
    if (!read_own_name(target, memory, class, name))
        return false;
    bool is_refinement =
        name->size == strlen(refinement) && memcmp(name->text, refinement, name->size) == 0;
    set_name(name, is_refinement ? "" : "#<Module>");
    return true;
}

bool ruby_class_name(const struct ruby_target *target, struct stack_window *memory,
                     ruby_value class, struct ruby_class_name *name)
{
    struct ruby_object object;
    name->kind = RUBY_OWNER_CLASS;
    name->size = 0;
    for (int links = 0; links < MAX_CLASS_LINKS; links++) {
        if (!ruby_read_object(memory, class, &object))
            return links > 0 && !ruby_is_pointer(class);
        uintptr_t type = object.flags & RUBY_TYPE_MASK;
        if (is_singleton(target, object.flags)) {
            ruby_value attached;
            if (!find_attached_class(target, memory, class, &attached))
                return false;
            if (name->kind == RUBY_OWNER_CLASS)
                name->kind = attached ? RUBY_OWNER_SINGLETON : RUBY_OWNER_OBJECT;
            /* The class of an object's singleton class is the singleton of the object's class. */
            class = attached ? attached : object.class;
        } else if (type == RUBY_TYPE_INCLUDED) {
            class = object.class;
        } else if (!is_class_or_module(type) || !read_own_name(target, memory, class, name) ||
                   (type == RUBY_TYPE_MODULE && name->size == 0 &&
                    !name_anonymous_module(target, memory, object.class, name))) {
            return false;
        } else if (type == RUBY_TYPE_CLASS || name->size > 0) {
            return true;
        } else {
            name->kind = RUBY_OWNER_REFINEMENT;
            class = ruby_read_word(memory, class + target->layout.class_super);
        }
    }
    return true;
}
