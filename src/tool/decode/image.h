/* Reading one spool. */
#ifndef TOOL_DECODE_IMAGE_H
#define TOOL_DECODE_IMAGE_H

#include "tool/decode/reader.h"
#include "tool/decode/spool_copy.h"

void image_read(struct finalize *finalize, const struct spool_copy *copy);

#endif
