/* What readers share in filling a profile. */
#ifndef TOOL_FORMATS_IMPORT_H
#define TOOL_FORMATS_IMPORT_H

#include "tool/formats/format.h"
#include "tool/model/builder.h"
#include "tool/process/mapped_file.h"
#include "tool/util/text.h"

/* Stands for the stack of a sample that came without one. */
#define FRAME_NAME_NO_STACK "[no stack]"
/* Stands for a function that the file does not name. */
#define FRAME_NAME_UNKNOWN "[unknown]"

/* Calls `frame` from `*stack`, unless that would pass a limit. */
bool import_push(struct profile *profile, stack_id *stack, frame_id frame, struct error *error);
bool import_push_all(struct profile *profile, stack_id *stack, const frame_id *frames, size_t count,
                     struct error *error);
/* Like import_push(), but a run of FRAME_NAME_KERNEL, of whose parts nothing is known, is one
 * frame. */
bool import_push_once(struct profile *profile, stack_id *stack, frame_id frame,
                      struct error *error);

stack_id import_no_stack(struct profile *profile);
/* builder_sample(), with FRAME_NAME_NO_STACK for an empty stack. */
uint32_t import_sample(struct profile *profile, struct sample sample);

/* The frame for a function of which a file gives only names. The function's kind and the frame's
 * category, where they are left at 0, are told from the name, the file and the module. */
frame_id import_frame(struct profile *profile, struct function function, struct frame frame);

/* A function with only its name, demangled where that is mangled. */
struct function import_function_named(struct profile *profile, string_id name);

/* A script's place: a file: URL as its path, and any URL without its percent-encoding. */
string_id import_url(struct profile *profile, const char *url);

/* A module by its path; 0 for an empty one. */
module_id import_module(struct profile *profile, const char *path, const char *build_id);

/* Rounds, and keeps in `carried` what that took, for the next value: the total then holds. A value
 * that is too large saturates, so that builder_finish() refuses it. */
int64_t import_round(double value, double *carried);

/* `name`, with a number after it if a metric has it already. */
string_id import_metric_name(struct profile *profile, const char *name);

/* A unit's name in util/units.h, and how many of those make one. Others keep their name. */
const char *import_unit(const char *name, int64_t *factor);

/* An empty collection, for a format that stores addresses. */
struct mapped_files import_files(struct profile *profile, const struct format_input *input);

/* The frame for an address of which no more is known. `file` may be NULL. The name is `number` in
 * hexadecimal, after the file's name if it `is_offset`. */
frame_id import_unnamed_frame(struct mapped_files *files, struct mapped_file *file, uint64_t number,
                              bool is_offset);

/* Over the part of a file that decides its format. */
struct line_reader import_first_lines(const struct format_input *input);

/* After the last line: warns of the skipped ones, which were not `expected`, and fails if reading
 * stopped at one that was too long. */
bool import_finish_lines(const struct line_reader *lines, const char *expected,
                         struct profile *profile, struct error *error);

#endif
