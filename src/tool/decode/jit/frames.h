/* Turns a process's generated addresses into the profile's frames, and remembers what code those
 * lie in. */
#ifndef TOOL_DECODE_JIT_FRAMES_H
#define TOOL_DECODE_JIT_FRAMES_H

#include "tool/decode/jit/process.h"
#include "tool/decode/jit/regions.h"

/* Code that some frame lies in. */
struct jit_use {
    const struct jit_symbol *symbol; /* NULL for a region */
    uint64_t start;
    uint64_t end;
    int64_t time_ns; /* when its bytes are best known */
    function_id function;
};

struct jit_answer;

struct jit_frames {
    struct jit_process *process;
    struct profile *profile;
    VECTOR(struct jit_use) uses;

    struct jit_regions regions;
    struct word_map uses_by_symbol;
    struct word_map uses_by_start;    /* of regions: the last one that started there */
    struct word_map uses_by_contents; /* of regions */
    struct word_map versions_by_start;
    struct word_map answer_indexes; /* by address */
    VECTOR(struct jit_answer) answers;
};

/* Makes them on first use. */
struct jit_frames *jit_frames_of(struct jit_process *process);
void jit_frames_free(struct jit_frames *frames);

/* Adds the frames at `address` to the step. With `only_named`, returns false where no JIT named it.
 */
bool jit_frames_extend(struct jit_frames *frames, uint64_t address, bool only_named,
                       struct stack_step *step);

/* `stack` with the use's function and those inlined at `address`. Each frame gets `shown_address`.
 */
stack_id jit_frames_push(struct jit_frames *frames, const struct jit_use *use, uint64_t address,
                         uint64_t shown_address, stack_id stack);

string_id jit_frames_name(struct profile *profile, const struct jit_symbol *symbol);

#endif
