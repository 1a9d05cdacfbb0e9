#include "common/ruby/description.h"

#include "common/base/hash.h"

enum { PATH_BYTES_HASHED = 64 };

static bool read_entry(const struct ruby_target *target, struct stack_window *memory,
                       struct ruby_identity *identity)
{
    struct ruby_object entry;
    uintptr_t definition[RUBY_DEFINITION_SERIAL + 1];
    if (!ruby_read_object(memory, identity->entry, &entry) ||
        !ruby_is_internal(&entry, RUBY_INTERNAL_METHOD) || !ruby_is_pointer(entry.fields[0]) ||
        !window_read(memory, entry.fields[0], definition, sizeof definition))
        return false;
    identity->is_old = ruby_object_is_old(target, &entry);
    identity->owner = entry.fields[2];
    identity->called_name = entry.fields[1];
    identity->defined_class = entry.class;
    identity->name = definition[RUBY_DEFINITION_NAME];
    identity->function = identity->has_iseq ? 0 : definition[RUBY_DEFINITION_FUNCTION];
    identity->fingerprint = hash_combine(
        definition[RUBY_DEFINITION_SERIAL] ^ identity->called_name << 32, identity->owner);
    return true;
}

/* A method's own code is told by its serial number. Other code has none, and what eval compiles in
 * a loop may come back at the very same addresses with another file name. */
static uint64_t fingerprint_of_code(const struct ruby_target *target, struct stack_window *memory,
                                    const struct ruby_identity *identity)
{
    const struct ruby_iseq *iseq = &identity->iseq;
    uint64_t hash = hash_combine(identity->fingerprint, iseq->bytecode.start);
    hash =
        hash_combine(hash, (uint64_t)iseq->bytecode.word_count << 32 | iseq->bytecode.first_line);
    hash = hash_combine(hash, iseq->bytecode.line_table);
    if (identity->entry && iseq->type != RUBY_ISEQ_EVAL)
        return hash_combine(hash, iseq->paths);
    char text[PATH_BYTES_HASHED];
    size_t size =
        ruby_string_text(target, memory, ruby_iseq_path(target, memory, iseq), text, sizeof text);
    hash = hash_combine(hash, hash_bytes(text, size));
    size = ruby_string_text(target, memory, iseq->base_label, text, sizeof text);
    return hash_combine(hash, hash_bytes(text, size));
}

bool ruby_identity_read(const struct ruby_target *target, struct stack_window *memory,
                        const struct ruby_frame *frame, struct ruby_identity *identity)
{
    *identity = (struct ruby_identity){
        .has_iseq = frame->iseq != 0,
        .is_defined_method = frame->is_defined_method,
        .is_old = true,
        .entry = frame->method,
    };
    if (identity->entry && !read_entry(target, memory, identity))
        return false;
    if (!identity->has_iseq)
        return identity->entry != 0;
    if (!ruby_iseq_read(target, memory, frame->iseq, &identity->iseq))
        return false;
    identity->is_old &= identity->iseq.is_old;
    identity->fingerprint = fingerprint_of_code(target, memory, identity);
    return true;
}

static enum ruby_code_kind code_kind_of(const struct ruby_identity *identity)
{
    if (!identity->has_iseq)
        return RUBY_CODE_C;
    switch (identity->iseq.type) {
    case RUBY_ISEQ_BLOCK:
        return identity->is_defined_method ? RUBY_CODE_BODY : RUBY_CODE_BLOCK;
    case RUBY_ISEQ_RESCUE:
        return RUBY_CODE_RESCUE;
    case RUBY_ISEQ_ENSURE:
        return RUBY_CODE_ENSURE;
    case RUBY_ISEQ_EVAL:
        return RUBY_CODE_EVAL;
    default:
        return RUBY_CODE_BODY;
    }
}

/* An alias goes by its original, with the class that has that. But define_method may take a method
 * from anywhere, and an original may be removed: then only the called name is certain to exist. */
static bool read_method_name(const struct ruby_target *target, struct stack_window *memory,
                             const struct ruby_identity *identity, struct ruby_description *to)
{
    ruby_value class = identity->owner;
    ruby_id name = identity->called_name;
    if (name != identity->name &&
        ruby_class_defines(target, memory, identity->defined_class, identity->name)) {
        class = identity->defined_class;
        name = identity->name;
    }
    to->name_size = ruby_id_text(target, memory, name, to->name, sizeof to->name);
    return ruby_class_name(target, memory, class, &to->owner) && to->name_size > 0;
}

bool ruby_description_read(const struct ruby_target *target, struct stack_window *memory,
                           const struct ruby_identity *identity,
                           struct ruby_description *description)
{
    struct ruby_description *to = description;
    to->code_kind = code_kind_of(identity);
    to->first_line = identity->iseq.bytecode.first_line;
    to->function = 0;
    to->path_size = 0;
    if (identity->has_iseq &&
        !ruby_string_read(target, memory, ruby_iseq_path(target, memory, &identity->iseq), to->path,
                          sizeof to->path, &to->path_size))
        return false;
    if (identity->entry)
        return read_method_name(target, memory, identity, to);
    to->owner.kind = RUBY_OWNER_NONE;
    to->owner.size = 0;
    to->name_size =
        ruby_string_text(target, memory, identity->iseq.base_label, to->name, sizeof to->name);
    return to->name_size > 0;
}

size_t ruby_description_pack(const struct ruby_description *description, char *bytes)
{
    struct ruby_method method = {
        .function = description->function,
        .first_line = description->first_line,
        .path_size = (uint16_t)description->path_size,
        .owner_size = (uint16_t)description->owner.size,
        .name_size = (uint16_t)description->name_size,
        .code_kind = description->code_kind,
        .owner_kind = description->owner.kind,
    };
    char *end = mempcpy(bytes, &method, sizeof method);
    end = mempcpy(end, description->owner.text, method.owner_size);
    end = mempcpy(end, description->name, method.name_size);
    end = mempcpy(end, description->path, method.path_size);
    return (size_t)(end - bytes);
}
