/* What the Ruby agent leaves in a spool. */
#ifndef COMMON_SPOOL_RUBY_H
#define COMMON_SPOOL_RUBY_H

#include <string.h>

#include "common/spool/format.h"

enum { RECORD_RUBY_VM = RECORD_FIRST_RUBY, RECORD_RUBY_METHOD, RECORD_RUBY_DEFERRED };

/* A FRAME_RUBY word has a role, a number and a detail. */
enum ruby_role {
    RUBY_ROLE_METHOD,     /* that of a struct ruby_method; the line, or 0 */
    RUBY_ROLE_GC,         /* no frame: ends a stack that is collecting; 0; its phase */
    RUBY_ROLE_DEFERRED,   /* the ticket of a struct ruby_deferred_record; 0 */
    RUBY_ROLE_UNREADABLE, /* a frame whose objects the collector was moving */
    RUBY_ROLE_COMPILED,   /* no frame: the address that the JIT's code for the frame before is at */
};

enum ruby_gc_phase { RUBY_GC_OTHER, RUBY_GC_MARKING, RUBY_GC_SWEEPING };

enum { RUBY_NUMBER_SHIFT = 24, RUBY_ROLE_SHIFT = 56, RUBY_MAX_LINE = (1 << RUBY_NUMBER_SHIFT) - 1 };

#define RUBY_ADDRESS_MASK ((UINT64_C(1) << RUBY_ROLE_SHIFT) - 1)

/* A detail that does not fit becomes 0. */
static inline frame_word ruby_word(enum ruby_role role, uint32_t number, uint32_t detail)
{
    return frame_make(FRAME_RUBY, (uint64_t)role << RUBY_ROLE_SHIFT |
                                      (uint64_t)number << RUBY_NUMBER_SHIFT |
                                      (detail <= RUBY_MAX_LINE ? detail : 0));
}

static inline frame_word ruby_word_compiled(uint64_t address)
{
    return ruby_word(RUBY_ROLE_COMPILED, 0, 0) | (address & RUBY_ADDRESS_MASK);
}

static inline enum ruby_role ruby_word_role(frame_word word)
{
    return (enum ruby_role)(frame_payload(word) >> RUBY_ROLE_SHIFT);
}

static inline uint32_t ruby_word_number(frame_word word)
{
    return (uint32_t)(word >> RUBY_NUMBER_SHIFT);
}

static inline uint32_t ruby_word_detail(frame_word word)
{
    return word & RUBY_MAX_LINE;
}

enum ruby_code_kind {
    RUBY_CODE_BODY, /* of a method, a class or a file */
    RUBY_CODE_BLOCK,
    RUBY_CODE_RESCUE,
    RUBY_CODE_ENSURE,
    RUBY_CODE_EVAL,
    RUBY_CODE_C, /* a method written in C */
    RUBY_CODE_KIND_COUNT
};

enum ruby_owner_kind {
    RUBY_OWNER_NONE,       /* the code is in no method */
    RUBY_OWNER_CLASS,      /* Class#method */
    RUBY_OWNER_SINGLETON,  /* Class.method */
    RUBY_OWNER_OBJECT,     /* the method of one instance of the class */
    RUBY_OWNER_REFINEMENT, /* a method that a refinement adds to the class */
    RUBY_OWNER_KIND_COUNT
};

/* A method or block. Its record is a struct name_record, this, and the bytes of its owner, its
 * name and its path, without NULs. An owner without bytes is anonymous. */
struct ruby_method {
    frame_word function; /* where a method written in C starts, or 0 */
    uint32_t first_line;
    uint16_t path_size;
    uint16_t owner_size;
    uint16_t name_size;
    uint8_t code_kind;
    uint8_t owner_kind;
    uint32_t unused;
};

enum { RUBY_MAX_NAME_BYTES = 256, RUBY_MAX_PATH_BYTES = 1024 };

/* Whether a module that holds a VM is all Ruby's, and not some program with Ruby linked into it. */
static inline bool ruby_is_path_of_vm(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strstr(slash ? slash : path, "ruby") != NULL;
}

/* Ruby calls an anonymous class #<Class:0x...>, and the address differs from run to run. Gives the
 * number of bytes up to the '>' if one begins here, and otherwise 0. */
static inline size_t ruby_address_size(const void *bytes, size_t size)
{
    static const char start[] = ":0x";
    bool is_address = size >= sizeof start && memcmp(bytes, start, sizeof start - 1) == 0;
    const char *end = is_address ? memchr(bytes, '>', size) : NULL;
    return end ? (size_t)(end - (const char *)bytes) : 0;
}

/* How Ruby frames are found. */
enum ruby_access {
    RUBY_ACCESS_DIRECT,
    RUBY_ACCESS_API_UNKNOWN_VERSION,
    RUBY_ACCESS_API_CHECK_FAILED,
    RUBY_ACCESS_API_ASKED_FOR,
    RUBY_ACCESS_NONE, /* the VM lacks even the public functions */
};

/* What a VM whose frames can be read may still keep to itself. Each costs one feature. */
enum ruby_unknown {
    RUBY_UNKNOWN_EXEC = 1, /* where Ruby frames go among native ones */
    RUBY_UNKNOWN_LOCK = 2, /* which threads hold the GVL and wait for it */
};

/* One for each process that runs a VM. */
struct ruby_vm_record {
    frame_word in_vm; /* some address in libruby, or in a static Ruby's executable */
    uint32_t access;
    uint32_t unknown; /* bits of enum ruby_unknown */
    char version[24];
    char failed_check[32];
};

/* The Ruby stack that the public API gave at the next safe point after a sample. The frame words
 * follow, leaf first. */
struct ruby_deferred_record {
    uint32_t ticket;
};

#endif
