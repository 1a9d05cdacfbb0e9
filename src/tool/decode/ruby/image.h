/* What is known of the Ruby VM of one spool. */
#ifndef TOOL_DECODE_RUBY_IMAGE_H
#define TOOL_DECODE_RUBY_IMAGE_H

#include "common/spool/ruby.h"
#include "tool/decode/reader.h"

struct ruby_image {
    struct image *image;
    struct profile *profile;
    uint32_t vm_module; /* its number, or 0 */
    /* The module is all Ruby's, and not some program that has Ruby linked into it. */
    bool is_module_all_vm;
    VECTOR(struct cursor) method_records;
    struct word_map methods; /* by number: a frame without a line */
    struct word_map tickets; /* the index of the answer, plus one */
    VECTOR(struct cursor) answers;
    struct word_map vm_frames; /* by the symbolizer's frame: the VM's own frame */
};

/* Adds a FRAME_RUBY word to a stack. */
stack_id ruby_stack_with_word(struct ruby_image *ruby, stack_id stack, frame_word word);

/* Adds the frames at an address of the VM's module. */
stack_id ruby_stack_with_vm_code(struct ruby_image *ruby, stack_id stack, uint64_t address);

#endif
