#include "common/ruby/layout.h"

/* clang-format off */
static const struct ruby_layout layouts[] = {
    { 3, 1, .frame_bytes = 64, .body_line_table = 120, .thread_context = 40,
      .native_handle = 80, .old_flags = 0x60,
      .singleton_flag = 0x1000, .array_length_mask = 0x03, .class_super = 16, .class_methods = 16,
      .class_storage = RUBY_CLASS_IN_TABLE, .class_variables = 24,
      .has_short_strings = true, .has_tagged_line = true, .compacts_in_slices = true },
    { 3, 2, .frame_bytes = 64, .body_line_table = 112, .thread_context = 48,
      .thread_native = 40, .native_handle = 8, .old_flags = 0x60,
      .singleton_flag = 0x1000, .array_length_mask = 0x7f, .class_super = 16, .class_methods = 24,
      .class_storage = RUBY_CLASS_IN_SHAPE, .class_variables = 32 },
    { 3, 3, .frame_bytes = 56, .body_line_table = 112, .thread_context = 48, .jit_stub_index = 8,
      .thread_native = 40, .native_handle = 16, .old_flags = 0x20,
      .singleton_flag = 0x1000, .array_length_mask = 0x7f, .class_super = 16, .class_methods = 24,
      .class_storage = RUBY_CLASS_IN_FIELDS, .class_name = 152, .class_attached = 128,
      .queues_others = true },
    { 3, 4, .frame_bytes = 56, .body_line_table = 112, .thread_context = 48, .jit_stub_index = 12,
      .thread_native = 40, .native_handle = 16, .old_flags = 0x20,
      .singleton_flag = 0x2000, .array_length_mask = 0x7f, .class_super = 16, .class_methods = 24,
      .class_storage = RUBY_CLASS_IN_FIELDS, .class_name = 152, .class_attached = 128,
      .queues_others = true },
    { 4, 0, .frame_bytes = 56, .body_line_table = 112, .thread_context = 48, .jit_stub_index = 12,
      .thread_native = 40, .native_handle = 16, .old_flags = 0x20,
      .singleton_flag = 0x2000, .array_length_mask = 0x7f, .class_super = 32, .class_methods = 48,
      .class_storage = RUBY_CLASS_IN_FIELDS, .class_name = 152, .class_attached = 136,
      .queues_others = true },
};
/* clang-format on */

const struct ruby_layout *ruby_layout_find(int major, int minor)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].major == major && layouts[i].minor == minor)
            return &layouts[i];
    }
    return NULL;
}
