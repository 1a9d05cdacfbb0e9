/* Strings, arrays, symbols and classes. */
#ifndef COMMON_RUBY_OBJECTS_H
#define COMMON_RUBY_OBJECTS_H

#include "common/ruby/target.h"
#include "common/spool/ruby.h"

/* These two copy at most `room` bytes, without a NUL, and return how many: 0 on failure. Of a
 * longer text they keep the end. */
size_t ruby_string_text(const struct ruby_target *target, struct stack_window *memory,
                        ruby_value string, char *into, size_t room);
size_t ruby_id_text(const struct ruby_target *target, struct stack_window *memory, ruby_id id,
                    char *into, size_t room);
/* The same, for a caller that must tell an empty string from a failure. */
bool ruby_string_read(const struct ruby_target *target, struct stack_window *memory,
                      ruby_value string, char *into, size_t room, size_t *kept);

/* 0 when there is no such item. */
ruby_value ruby_array_item(const struct ruby_target *target, struct stack_window *memory,
                           ruby_value array, size_t index);

/* The string that spells a symbol; 0 on failure. */
ruby_value ruby_id_string(const struct ruby_target *target, struct stack_window *memory,
                          ruby_id id);

/* Whether a class or module has a method of this name itself. False when that cannot be read. */
bool ruby_class_defines(const struct ruby_target *target, struct stack_window *memory,
                        ruby_value class, ruby_id name);

/* What a class or module is called. A singleton class goes by the name of its class or module,
 * or by that of its object's class; a refinement by that of the class that it refines. */
struct ruby_class_name {
    enum ruby_owner_kind kind;
    size_t size; /* 0: an anonymous class */
    char text[RUBY_MAX_NAME_BYTES];
};

/* False when a part of the name cannot be read, as during compaction. Names are kept for good, so
 * that must not pass for an anonymous class. */
bool ruby_class_name(const struct ruby_target *target, struct stack_window *memory,
                     ruby_value class, struct ruby_class_name *name);

#endif
