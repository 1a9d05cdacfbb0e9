/* Code that seems generated, but is a part of a loaded file that was mapped a second time. */
#ifndef TOOL_DECODE_JIT_MIRRORS_H
#define TOOL_DECODE_JIT_MIRRORS_H

#include "common/spool/jit.h"
#include "tool/decode/reader.h"

struct jit_mirror {
    struct jit_mirror_record record;
    const struct image_module *module;
};

typedef VECTOR(struct jit_mirror) jit_mirror_list;

/* Takes a RECORD_JIT_MIRROR. False when it is damaged. */
bool jit_mirrors_add(jit_mirror_list *mirrors, const struct image *image, struct cursor record);

/* Makes the step's word that of the file's own code, if it is a generated one in a mirror. */
void jit_mirrors_translate(const jit_mirror_list *mirrors, struct stack_step *step);

#endif
