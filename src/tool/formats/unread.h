/* Tells the files that chiri does not read, so that they are refused by name. The formats'
 * detectors are declared in format.h. */
#ifndef TOOL_FORMATS_UNREAD_H
#define TOOL_FORMATS_UNREAD_H

#include "tool/formats/format.h"

/* The program that compressed the input, or NULL. */
const char *unread_packer(const struct format_input *input);

#endif
