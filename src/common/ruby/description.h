/* Copies the names of a method out of the VM. */
#ifndef COMMON_RUBY_DESCRIPTION_H
#define COMMON_RUBY_DESCRIPTION_H

#include "common/ruby/frames.h"
#include "common/ruby/iseq.h"
#include "common/ruby/objects.h"

/* The objects behind a frame, as far as they are read to tell one method from another. */
struct ruby_identity {
    bool has_iseq;
    bool is_defined_method;
    bool is_old; /* both its code and its method entry */
    struct ruby_iseq iseq;
    ruby_value entry; /* the method entry, or 0 for code that is in no method */
    ruby_value owner;
    ruby_id called_name;
    /* For an alias, these two are of the original. */
    ruby_value defined_class;
    ruby_id name;
    uintptr_t function;
    /* Differs for other code, even when that has been given all the same addresses. */
    uint64_t fingerprint;
};

/* `frame->method` must be an entry, as ruby_frame_find_entry() gives. False when the objects are
 * not what they should be. */
bool ruby_identity_read(const struct ruby_target *target, struct stack_window *memory,
                        const struct ruby_frame *frame, struct ruby_identity *identity);

struct ruby_description {
    enum ruby_code_kind code_kind;
    uint32_t first_line;
    frame_word function;
    struct ruby_class_name owner;
    size_t name_size;
    size_t path_size;
    char name[RUBY_MAX_NAME_BYTES];
    char path[RUBY_MAX_PATH_BYTES];
};

/* Leaves `function` 0. */
bool ruby_description_read(const struct ruby_target *target, struct stack_window *memory,
                           const struct ruby_identity *identity,
                           struct ruby_description *description);

enum {
    RUBY_MAX_METHOD_BYTES =
        sizeof(struct ruby_method) + 2 * RUBY_MAX_NAME_BYTES + RUBY_MAX_PATH_BYTES
};

/* Writes a struct ruby_method and its texts, of at most RUBY_MAX_METHOD_BYTES, and returns their
 * size. */
size_t ruby_description_pack(const struct ruby_description *description, char *bytes);

#endif
