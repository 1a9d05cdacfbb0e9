/* All that chiri assumes about the memory of a Ruby VM. Offsets are in bytes, on 64-bit
 * processors. The agent checks them against the running VM before it relies on any. */
#ifndef COMMON_RUBY_LAYOUT_H
#define COMMON_RUBY_LAYOUT_H

#include "common/base/compiler.h"

typedef uintptr_t ruby_value; /* VALUE */
typedef uintptr_t ruby_id;    /* ID */

/* What is the same from Ruby 3.1 to 4.0. The structures are the first fields of Ruby's. */

struct ruby_context { /* rb_execution_context_t */
    uintptr_t stack;
    size_t stack_words;
    uintptr_t top_frame;
    uintptr_t tag; /* lies on the native stack */
    uint32_t pending_interrupts;
    uint32_t interrupt_mask;
    uintptr_t fiber;
    uintptr_t thread;
};

struct ruby_control_frame { /* rb_control_frame_t */
    uintptr_t pc;
    uintptr_t sp;
    ruby_value iseq;
    ruby_value self;
    uintptr_t environment; /* points at the last field of a struct ruby_environment */
};

struct ruby_environment {
    ruby_value method; /* a method entry, or special variables that hold one, or neither */
    uintptr_t outer;   /* tagged in its two low bits */
    uintptr_t flags;
};

struct ruby_object { /* the smallest slot of the heap */
    uintptr_t flags;
    ruby_value class;
    uintptr_t fields[3];
};

struct ruby_table { /* st_table */
    uintptr_t unused[4];
    size_t first_entry;
    size_t entry_bound;
    uintptr_t entries;
};

struct ruby_table_entry {
    uintptr_t hash;
    uintptr_t key;
    ruby_value value;
};

struct ruby_id_table { /* rb_id_table, as of a class's methods */
    uint32_t capacity;
    uint32_t unused[2];
    uintptr_t items;
};

struct ruby_id_table_item {
    uint32_t serial;
    uint32_t has_collided;
    ruby_value value;
};

struct ruby_shape { /* rb_shape_t of Ruby 3.2 */
    uintptr_t edges;
    ruby_id variable;
    uint32_t variable_count;
    uint32_t capacity;
    uint8_t type;
    uint32_t parent;
};

struct ruby_symbols { /* rb_symbols_t */
    uint32_t last_serial;
    uintptr_t by_text;
    ruby_value by_serial; /* arrays of RUBY_SYMBOLS_PER_ARRAY pairs of a string and a symbol */
};

struct ruby_line_table { /* insns_info of an iseq's body */
    uintptr_t entries;
    uintptr_t positions;
    uint32_t count;
    uintptr_t index;
};

struct ruby_jit_branch { /* YJIT's Branch, from Ruby 3.3 */
    uintptr_t block;
    uintptr_t targets[2];
};

struct ruby_jit_target { /* BranchTarget */
    uintptr_t is_compiled;
    uintptr_t stub; /* starts with its iseq */
};

enum {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_TYPE_CLASS = 0x02,
    RUBY_TYPE_MODULE = 0x03,
    RUBY_TYPE_STRING = 0x05,
    RUBY_TYPE_ARRAY = 0x07,
    RUBY_TYPE_DATA = 0x0c,
    RUBY_TYPE_INTERNAL = 0x1a,
    RUBY_TYPE_INCLUDED = 0x1c,
    RUBY_TYPE_MOVED = 0x1e, /* what compaction leaves behind, until references are updated */
    /* Internal objects, told apart by further bits. */
    RUBY_INTERNAL_MASK = 0xf01f,
    RUBY_INTERNAL_VARIABLES = 0x201a, /* `class` is the method entry */
    RUBY_INTERNAL_METHOD = 0x601a,    /* the fields are its definition, called name and owner */
    RUBY_INTERNAL_ISEQ = 0x701a,      /* the first field is its body */

    RUBY_STRING_IS_APART = 0x2000,
    RUBY_ARRAY_IS_EMBEDDED = 0x2000,
    RUBY_ARRAY_LENGTH_SHIFT = 15,
    RUBY_SHORT_STRING_LENGTH_SHIFT = 14,
    RUBY_SHORT_STRING_LENGTH_MASK = 0x1f,

    RUBY_FRAME_KIND_MASK = 0x7fff0001,
    RUBY_FRAME_METHOD = 0x11110001,
    RUBY_FRAME_BLOCK = 0x22220001,
    RUBY_FRAME_CLASS = 0x33330001,
    RUBY_FRAME_TOP = 0x44440001,
    RUBY_FRAME_C = 0x55550001,
    RUBY_FRAME_EVAL = 0x77770001,
    RUBY_FRAME_RESCUE = 0x78880001,
    RUBY_FRAME_IS_OUTERMOST = 0x02,      /* its environment has no outer one */
    RUBY_FRAME_STARTS_RUN = 0x20,        /* FINISH: vm_exec returns when it does */
    RUBY_FRAME_IS_DEFINED_METHOD = 0x40, /* a block run by define_method */

    RUBY_ISEQ_BLOCK = 2,
    RUBY_ISEQ_RESCUE = 4,
    RUBY_ISEQ_ENSURE = 5,
    RUBY_ISEQ_EVAL = 6,

    RUBY_BODY_TYPE = 0,
    RUBY_BODY_WORD_COUNT = 4,
    RUBY_BODY_CODE = 8,
    RUBY_BODY_PATH = 64,
    RUBY_BODY_BASE_LABEL = 72,
    RUBY_BODY_FIRST_LINE = 88,
    RUBY_LINE_ENTRY_BYTES = 12,

    RUBY_DEFINITION_TYPE_MASK = 0x0f,
    RUBY_DEFINITION_INHERITED = 5, /* ZSUPER: it only changes the visibility */
    RUBY_DEFINITION_UNDEFINED = 7,
    RUBY_DEFINITION_FUNCTION = 1, /* these three in words */
    RUBY_DEFINITION_NAME = 4,
    RUBY_DEFINITION_SERIAL = 5,

    RUBY_GC_MODE_MASK = 3, /* of the collector's flags: none, marking, or later steps */
    RUBY_GC_MODE_MARKING = 1,

    RUBY_SHAPE_OF_VARIABLE = 1,
    RUBY_THREAD_RACTOR = 24,
    RUBY_THREAD_LINK_BYTES = 256, /* its links in lists lie within these */
    RUBY_SYMBOLS_PER_ARRAY = 512,
    RUBY_ID_SERIAL_SHIFT = 4,
};

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_class_storage { RUBY_CLASS_IN_TABLE, RUBY_CLASS_IN_SHAPE, RUBY_CLASS_IN_FIELDS };

/* What differs between versions. Patch releases move fields too, so the agent looks for
 * thread_context, class_name and class_attached in the running VM if they are not where listed. */
struct ruby_layout {
    int major;
    int minor;
    size_t frame_bytes;
    size_t body_line_table;
    size_t thread_context;
    size_t thread_native; /* where a thread names its native thread's structure; 0: it is its own */
    size_t native_handle; /* the pthread_t in that */
    size_t jit_stub_index; /* where a YJIT stub has its place in the bytecode; 0: not known */
    uintptr_t old_flags;   /* all set in an object that only a major collection frees */
    uintptr_t singleton_flag;
    uintptr_t array_length_mask;
    enum ruby_class_storage class_storage;
    size_t class_variables;
    size_t class_super;
    size_t class_methods; /* with RUBY_CLASS_IN_TABLE, in the same structure as the variables */
    size_t class_name;
    size_t class_attached;
    bool has_short_strings;  /* an embedded string's length is in its flags */
    bool has_tagged_line;    /* an iseq's first line is a Fixnum */
    bool queues_others;      /* a thread is put in the GVL's queue by another, while it sleeps */
    bool compacts_in_slices; /* pages stay protected while Ruby code runs */
};

/* NULL for an unknown version. */
const struct ruby_layout *ruby_layout_find(int major, int minor);

#endif
