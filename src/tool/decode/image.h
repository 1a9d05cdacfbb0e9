/* Reading one spool. */
#ifndef TOOL_DECODE_IMAGE_H
#define TOOL_DECODE_IMAGE_H

#include "tool/decode/reader.h"
#include "tool/decode/spool_copy.h"

/* The image is one of `finalize`'s. */
const struct image *image_read(struct finalize *finalize, const struct spool_copy *copy,
                               bool has_ended);

/* `root` is as in binary_identity.h. `contents` is empty unless the module is in no file. */
struct binary *image_find_binary(struct image *image, const struct module_record *module,
                                 const char *path, const char *root, struct cursor contents);

#endif
