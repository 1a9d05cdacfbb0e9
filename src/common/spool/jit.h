/* What a spool says about generated code. Stacks hold bare addresses; these records tell what lay
 * at an address when. */
#ifndef COMMON_SPOOL_JIT_H
#define COMMON_SPOOL_JIT_H

#include "common/spool/format.h"

enum {
    RECORD_JIT_FILE = RECORD_FIRST_JIT,
    RECORD_JIT_MAP_SIZE,
    RECORD_JIT_BYTES,
    /* The next four come in the order in which they happened, among those of one key. */
    RECORD_JIT_LOAD,
    RECORD_JIT_MOVE,
    RECORD_JIT_UNLOAD,
    RECORD_JIT_OBJECT,
    RECORD_JIT_MIRROR,
};

enum jit_file_kind { JIT_FILE_MAP, JIT_FILE_DUMP };

/* Followed by the path and its NUL. */
struct jit_file_record {
    uint64_t device;
    uint64_t inode;
    int64_t time_ns;
    uint64_t ticks; /* jitdump_read_ticks() at that time */
    uint32_t kind;
    uint32_t user; /* as whom the process ran */
    uint32_t pid;  /* as the process itself knows it */
    uint32_t unused;
};

/* A perf map has no times: this is how long it had grown by then. */
struct jit_map_size_record {
    int64_t time_ns;
    uint64_t size;
    uint64_t rewrites; /* how often it had been begun anew */
};

/* Code of a file that the program mapped itself, as V8 maps its builtins a second time, next to
 * the code that calls them. Followed by the path and its NUL. */
struct jit_mirror_record {
    int64_t from_ns; /* it was there at some time between these two */
    int64_t until_ns;
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
};

/* Code is watched and stored in aligned blocks. */
enum { JIT_BLOCK_BYTES = 256 };

/* Followed by whole blocks, which are new or have changed. */
struct jit_bytes_record {
    int64_t time_ns;
    uint64_t address;
};

/* A key is what a JIT calls its code by: where it starts, or else one of these with a number. */
#define JIT_KEY_VTUNE (UINT64_C(1) << 63)
#define JIT_KEY_GDB (UINT64_C(1) << 62)

/* A new range takes the place of one that starts where it does. A numbered key collects ranges. */
static inline bool jit_key_is_address(uint64_t key)
{
    return key < JIT_KEY_GDB;
}

/* From `offset` up to the next row. */
struct jit_line_row {
    uint32_t offset;
    uint32_t line;
};

/* Followed by the rows, and by the name, the source file and the module, each with its NUL. */
struct jit_load_record {
    int64_t time_ns;
    uint64_t key;
    uint64_t address;
    uint64_t size;
    uint32_t inlined_into; /* the number in a VTune key, or 0 */
    uint32_t line_count;
};

/* The code of `key` is now at `address`, which is its new key. */
struct jit_move_record {
    int64_t time_ns;
    uint64_t key;
    uint64_t address;
};

/* All of RECORD_JIT_UNLOAD. In RECORD_JIT_OBJECT, an ELF object follows. */
struct jit_key_record {
    int64_t time_ns;
    uint64_t key;
};

#endif
