/* Small profiles written as text, random ones, and text that describes a profile. */
#ifndef TESTS_UNIT_SUPPORT_SKETCH_H
#define TESTS_UNIT_SUPPORT_SKETCH_H

#include "tool/model/builder.h"
#include "tool/util/buffer.h"

/* Frames from the root, with ; between them, each as [MARK]NAME[:LINE]. A name with # is a Ruby
 * method (in app.rb if it has a line), and one in brackets is not code. The marks: ~ plumbing, & an
 * allocator, ? unnamed, % in a library. Other functions are in the module app and the file app.c.
 */
stack_id sketch_stack(struct profile *profile, const char *frames);

/* Adds to the first two metrics of a stack, under a label unless `key` is NULL. */
void sketch_labelled(struct profile *profile, const char *frames, const char *key,
                     const char *value, int64_t first, int64_t second);
void sketch_sample(struct profile *profile, const char *frames, int64_t first, int64_t second);

/* A finished profile with something in every table. */
struct profile *sketch_random(uint64_t seed, size_t sample_count);

/* "main;parse", of a stack's names. The caller frees it. */
char *sketch_names(const struct profile *profile, stack_id stack);

/* Every field of a sample, or of a whole profile, without indexes: equal for equal contents. */
void sketch_describe_sample(const struct profile *profile, size_t sample, struct buffer *text);
void sketch_describe(const struct profile *profile, struct buffer *text);

#endif
