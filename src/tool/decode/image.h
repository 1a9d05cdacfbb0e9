/* Reading one spool. */
#ifndef TOOL_DECODE_IMAGE_H
#define TOOL_DECODE_IMAGE_H

#include "tool/decode/reader.h"

/* Adds the spool to the profile, and its image to `finalize`. False if it is no spool. */
bool image_read(struct finalize *finalize, const void *bytes, size_t size);

#endif
