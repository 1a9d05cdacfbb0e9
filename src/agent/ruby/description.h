/* Copies the names of a method out of the VM. Async-signal-safe. */
#ifndef AGENT_RUBY_DESCRIPTION_H
#define AGENT_RUBY_DESCRIPTION_H

#include "agent/ruby/frames.h"
#include "agent/ruby/iseq.h"
#include "agent/ruby/objects.h"
#include "agent/runtime/names.h"

/* The objects behind a frame, as far as they are read to tell one method from another. */
struct ruby_identity {
    bool has_iseq;
    bool is_defined_method;
    struct ruby_iseq iseq;
    ruby_value entry; /* the method entry, or 0 for code that is in no method */
    ruby_value owner;
    ruby_id name;
    uintptr_t function;
    /* Differs for other code, even when that has been given all the same addresses. */
    uint64_t fingerprint;
};

/* The method entry that a frame's `method` word stands for: 0 for none. */
bool ruby_identity_find_entry(enum ruby_care care, ruby_value word, ruby_value *entry);

/* `frame->method` must be such an entry. False when the objects are not what they should be. */
bool ruby_identity_read(enum ruby_care care, const struct ruby_frame *frame,
                        struct ruby_identity *identity);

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
bool ruby_description_read(enum ruby_care care, const struct ruby_identity *identity,
                           struct ruby_description *description);

/* Equal descriptions give the same name. NULL when the agent's memory is spent. */
struct name *ruby_description_intern(const struct ruby_description *description);

/* A frame of the method that `name` describes, which is written to the spool if it is new there;
 * 0 for NULL. For a thread inside the agent. */
frame_word ruby_description_word(struct thread *thread, struct name *name, uint32_t line);

#endif
