/* A Ruby method as the agent describes it, and its names in a profile. */
#ifndef TOOL_DECODE_RUBY_METHOD_H
#define TOOL_DECODE_RUBY_METHOD_H

#include "common/base/cursor.h"
#include "common/spool/ruby.h"
#include "tool/model/profile.h"

struct ruby_method_parts {
    struct ruby_method fixed;
    const uint8_t *owner;
    const uint8_t *name;
    const uint8_t *path;
};

/* The parts point into `bytes`. */
bool ruby_method_parse(struct cursor bytes, struct ruby_method_parts *parts);

/* `binary` is the path of the module that a method written in C is in, and NULL for the VM's own.
 */
function_id ruby_method_function(struct profile *profile, const struct ruby_method_parts *parts,
                                 const char *binary);

#endif
