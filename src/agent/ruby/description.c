#include "agent/ruby/description.h"

#include "common/base/hash.h"

enum { PATH_BYTES_HASHED = 64 };

static bool is_internal(const struct ruby_object *object, uintptr_t type)
{
    return (object->flags & RUBY_INTERNAL_MASK) == type;
}

bool ruby_identity_find_entry(enum ruby_care care, ruby_value word, ruby_value *entry)
{
    enum { INTERNAL = RUBY_INTERNAL_METHOD & RUBY_TYPE_MASK };
    struct ruby_object object;
    *entry = 0;
    if (!ruby_is_pointer(word))
        return true;
    if (!ruby_read_object(care, word, &object))
        return false;
    if (is_internal(&object, RUBY_INTERNAL_VARIABLES)) {
        word = object.class;
        if (!ruby_is_pointer(word))
            return true;
        if (!ruby_read_object(care, word, &object))
            return false;
    }
    *entry = is_internal(&object, RUBY_INTERNAL_METHOD) ? word : 0;
    return (object.flags & RUBY_TYPE_MASK) == INTERNAL;
}

static bool read_entry(enum ruby_care care, struct ruby_identity *identity)
{
    struct ruby_object entry;
    uintptr_t definition[RUBY_DEFINITION_SERIAL + 1];
    if (!ruby_read_object(care, identity->entry, &entry) ||
        !is_internal(&entry, RUBY_INTERNAL_METHOD) || !ruby_is_pointer(entry.fields[0]) ||
        !ruby_read(care, entry.fields[0], definition, sizeof definition))
        return false;
    identity->owner = entry.fields[2];
    identity->name = definition[RUBY_DEFINITION_NAME];
    identity->function = identity->has_iseq ? 0 : definition[RUBY_DEFINITION_FUNCTION];
    identity->fingerprint = hash_combine(definition[RUBY_DEFINITION_SERIAL], identity->owner);
    return true;
}

/* A method's own code is told by its serial number. Other code has none, and what eval compiles in
 * a loop may come back at the very same addresses with another file name. */
static uint64_t fingerprint_of_code(enum ruby_care care, const struct ruby_identity *identity)
{
    const struct ruby_iseq *iseq = &identity->iseq;
    uint64_t hash = hash_combine(identity->fingerprint, iseq->bytecode.start);
    hash =
        hash_combine(hash, (uint64_t)iseq->bytecode.word_count << 32 | iseq->bytecode.first_line);
    hash = hash_combine(hash, iseq->bytecode.line_table);
    if (identity->entry && iseq->type != RUBY_ISEQ_EVAL)
        return hash_combine(hash, iseq->paths);
    char text[PATH_BYTES_HASHED];
    size_t size = ruby_string_text(care, ruby_iseq_path(care, iseq), text, sizeof text);
    hash = hash_combine(hash, hash_bytes(text, size));
    size = ruby_string_text(care, iseq->base_label, text, sizeof text);
    return hash_combine(hash, hash_bytes(text, size));
}

bool ruby_identity_read(enum ruby_care care, const struct ruby_frame *frame,
                        struct ruby_identity *identity)
{
    *identity = (struct ruby_identity){
        .has_iseq = frame->iseq != 0,
        .is_defined_method = frame->is_defined_method,
        .entry = frame->method,
    };
    if (identity->entry && !read_entry(care, identity))
        return false;
    if (!identity->has_iseq)
        return identity->entry != 0;
    if (!ruby_iseq_read(care, frame->iseq, &identity->iseq))
        return false;
    identity->fingerprint = fingerprint_of_code(care, identity);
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

bool ruby_description_read(enum ruby_care care, const struct ruby_identity *identity,
                           struct ruby_description *description)
{
    struct ruby_description *to = description;
    to->code_kind = code_kind_of(identity);
    to->first_line = identity->iseq.bytecode.first_line;
    to->function = 0;
    to->path_size = 0;
    if (identity->has_iseq && !ruby_string_read(care, ruby_iseq_path(care, &identity->iseq),
                                                to->path, sizeof to->path, &to->path_size))
        return false;
    if (identity->entry) {
        to->name_size = ruby_id_text(care, identity->name, to->name, sizeof to->name);
        return ruby_class_name(care, identity->owner, &to->owner) && to->name_size > 0;
    }
    to->owner.kind = RUBY_OWNER_NONE;
    to->owner.size = 0;
    to->name_size = ruby_string_text(care, identity->iseq.base_label, to->name, sizeof to->name);
    return to->name_size > 0;
}

struct name *ruby_description_intern(const struct ruby_description *description)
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
    char bytes[sizeof method + 2 * RUBY_MAX_NAME_BYTES + RUBY_MAX_PATH_BYTES];
    char *end = mempcpy(bytes, &method, sizeof method);
    end = mempcpy(end, description->owner.text, method.owner_size);
    end = mempcpy(end, description->name, method.name_size);
    end = mempcpy(end, description->path, method.path_size);
    return names_intern(bytes, (size_t)(end - bytes));
}

frame_word ruby_description_word(struct thread *thread, struct name *name, uint32_t line)
{
    if (!name)
        return 0;
    struct name_record record = { name->number };
    if (atomic_load_explicit(&name->written_epoch, memory_order_relaxed) != thread->epoch &&
        writer_add(&thread->writer, RECORD_RUBY_METHOD, &record, sizeof record, name->bytes,
                   name->size))
        atomic_store_explicit(&name->written_epoch, thread->epoch, memory_order_relaxed);
    return ruby_word(RUBY_ROLE_METHOD, name->number, line);
}
