/* Strings, arrays, symbols and classes, read from memory without the VM's help. All of it is
 * async-signal-safe and allocates nothing; it needs ruby_vm_is_readable(). With RUBY_READ_DIRECT
 * the caller must hold the GVL at a safe point, as an event hook does. */
#ifndef AGENT_RUBY_OBJECTS_H
#define AGENT_RUBY_OBJECTS_H

#include "agent/ruby/read.h"
#include "common/spool/ruby.h"

/* Finds the symbol table between two addresses, and the names that classes keep their own under.
 * Needs the GVL. */
bool ruby_objects_prepare(uintptr_t data_start, uintptr_t data_end);

/* These two copy at most `room` bytes, without a NUL, and return how many: 0 on failure. Of a
 * longer text they keep the end. */
size_t ruby_string_text(enum ruby_care care, ruby_value string, char *into, size_t room);
size_t ruby_id_text(enum ruby_care care, ruby_id id, char *into, size_t room);
/* The same, for a caller that must tell an empty string from a failure. */
bool ruby_string_read(enum ruby_care care, ruby_value string, char *into, size_t room,
                      size_t *kept);

/* 0 when there is no such item. */
ruby_value ruby_array_item(enum ruby_care care, ruby_value array, size_t index);

/* What a class or module is called. A singleton class goes by the name of its class or module,
 * or by that of its object's class. */
struct ruby_class_name {
    enum ruby_owner_kind kind;
    size_t size; /* 0: anonymous */
    char text[RUBY_MAX_NAME_BYTES];
};

/* False when a part of the name cannot be read, as during compaction. Names are kept for good, so
 * that must not pass for an anonymous class. */
bool ruby_class_name(enum ruby_care care, ruby_value class, struct ruby_class_name *name);

#endif
