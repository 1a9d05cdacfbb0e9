/* All that one process image has said about its generated code. It lasts until the profile is
 * finished, because forked children go by it. */
#ifndef TOOL_DECODE_JIT_PROCESS_H
#define TOOL_DECODE_JIT_PROCESS_H

#include "tool/decode/jit/history.h"
#include "tool/decode/jit/mirrors.h"
#include "tool/decode/jit/perf_map.h"
#include "tool/decode/reader.h"
#include "tool/util/buffer.h"

/* Where several name one address, the first counts: it knows times and lines best. */
enum jit_source { JIT_FROM_CALLS, JIT_FROM_DUMP, JIT_FROM_GDB, JIT_FROM_MAP, JIT_SOURCE_COUNT };

struct jit_file {
    struct jit_file_record record;
    char *path;
    struct buffer contents;
    bool is_left_behind; /* by an earlier process with the same id */
};

struct jit_process {
    const struct image *image;
    struct jit_process *parent; /* that forked it, or NULL */
    struct jit_symbols symbols[JIT_SOURCE_COUNT];

    struct word_map by_key;         /* the newest of a list of symbols */
    struct word_map inlined;        /* the same, by the VTune id of the method that they are in */
    struct word_map inherited_ends; /* when it took back a symbol of an ancestor's */

    VECTOR(struct jit_file) files;
    perf_map_growth map_growth;
    bool has_read_files;

    /* Until the image ends. */
    struct jit_history history;
    jit_mirror_list mirrors;
    struct jit_frames *frames;
    size_t first_frame; /* of the profile's, that the image added */
};

/* Takes a load, a move, an unload or an object. False when it is damaged. */
bool jit_journal_read(struct jit_process *process, uint32_t type, struct cursor record);

/* Reads the process's map and jitdumps, once, and notes in the profile what is wrong with them. */
void jit_files_read(struct jit_process *process);

/* The name of an address at a time, or NULL. Narrows `span` to when that answer holds. */
const struct jit_symbol *jit_process_find(struct jit_process *process, uint64_t address,
                                          int64_t time_ns, struct jit_span *span);

/* The newest of the methods that are inlined right into `symbol`, or NULL. */
const struct jit_symbol *jit_process_inlined(const struct jit_process *process,
                                             const struct jit_symbol *symbol);

bool jit_process_has_names(const struct jit_process *process);
void jit_process_free(struct jit_process *process);

#endif
