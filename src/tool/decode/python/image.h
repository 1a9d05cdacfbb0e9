/* What is known of the Pythons of one spool. */
#ifndef TOOL_DECODE_PYTHON_IMAGE_H
#define TOOL_DECODE_PYTHON_IMAGE_H

#include "common/python/records.h"
#include "tool/decode/reader.h"

enum python_module_kind {
    PYTHON_MODULE_UNREAD = 1, /* its frames could not be read */
    PYTHON_MODULE_LINKED_IN,  /* some program that has Python linked into it */
    PYTHON_MODULE_ALL_VM,
};

struct python_image {
    struct image *image;
    struct profile *profile;
    bool lacks_qualified_names;
    struct word_map vm_modules; /* by number: an enum python_module_kind */
    VECTOR(struct cursor) code_records;
    struct word_map codes;     /* by number: a frame without a line */
    struct word_map vm_frames; /* by the symbolizer's frame: the VM's own frame */
};

/* Makes `codes` from `code_records`. */
void python_name_codes(struct python_image *python);

/* Adds a FRAME_PYTHON word to a stack. */
stack_id python_stack_with_word(struct python_image *python, stack_id stack, frame_word word);

/* Adds the frames of a word in one of the `vm_modules`. */
stack_id python_stack_with_vm_code(struct python_image *python, stack_id stack, frame_word word);

#endif
