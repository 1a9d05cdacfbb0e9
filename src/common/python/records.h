/* What the readers of Python leave in a spool. */
#ifndef COMMON_PYTHON_RECORDS_H
#define COMMON_PYTHON_RECORDS_H

#include "common/spool/format.h"

enum { RECORD_PYTHON_CODE = RECORD_FIRST_PYTHON, RECORD_PYTHON_VM };

/* A FRAME_PYTHON word has the number of a struct python_code and a line, or is one of those
 * below. */
enum { PYTHON_MAX_LINE = (1 << FRAME_LINE_BITS) - 1 };

/* A line that does not fit becomes 0. */
static inline frame_word python_word(uint32_t number, uint32_t line)
{
    return frame_make(FRAME_PYTHON,
                      (uint64_t)number << FRAME_LINE_BITS | (line <= PYTHON_MAX_LINE ? line : 0));
}

#define PYTHON_WORD_UNREADABLE python_word(0, 0)
/* No frame: it ends the stack of a thread that is collecting garbage. */
#define PYTHON_WORD_GC python_word(0, 1)
/* No frame: the frame before it is running code of the JIT's. */
#define PYTHON_WORD_COMPILED python_word(0, 2)

static inline uint32_t python_word_number(frame_word word)
{
    return (uint32_t)(word >> FRAME_LINE_BITS);
}

static inline uint32_t python_word_line(frame_word word)
{
    return word & PYTHON_MAX_LINE;
}

enum { PYTHON_MAX_NAME_BYTES = 256, PYTHON_MAX_PATH_BYTES = 1024 };

/* A code object. Its record is a struct name_record and this, up to the end of the path. */
struct python_code {
    uint32_t first_line;
    uint16_t name_size;
    uint16_t path_size;
    char text[PYTHON_MAX_NAME_BYTES + PYTHON_MAX_PATH_BYTES]; /* both, in UTF-8, without NULs */
};

static inline size_t python_code_size(const struct python_code *code)
{
    return offsetof(struct python_code, text) + code->name_size + code->path_size;
}

/* The label of the blocks that Python takes from its own arenas. */
#define PYTHON_SMALL_ALLOCATOR "pymalloc"

enum python_support {
    PYTHON_READABLE,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_FREE_THREADED,
    PYTHON_DEBUG_BUILD,
    PYTHON_UNKNOWN_BUILD, /* its structures are not those of its version */
};

/* As PY_VERSION_HEX. Before 3.11 the interpreter does not publish it: 3.10 is then
 * PYTHON_VERSION(10), and what is older is 0. */
#define PYTHON_VERSION(minor) (UINT32_C(3) << 24 | (uint32_t)(minor) << 16)

static inline unsigned python_minor_version(uint32_t version)
{
    return version >> 16 & UINT8_MAX;
}

/* One for each interpreter that a process runs. */
struct python_vm_record {
    frame_word in_vm; /* some address in libpython, or in a static Python's executable */
    uint32_t version;
    uint32_t support;
};

#endif
