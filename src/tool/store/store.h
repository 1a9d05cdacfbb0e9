/* The .chiri file. docs/file-format.md specifies it. */
#ifndef TOOL_STORE_STORE_H
#define TOOL_STORE_STORE_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

bool store_detect(const void *bytes, size_t size);

/* Fills a profile from builder_create(). Of a damaged file it keeps what can be trusted and adds a
 * warning; it fails only when nothing can be. */
bool store_read(const void *bytes, size_t size, struct profile *profile, struct error *error);
/* The same, but quicker: it leaves out the events, which only the timeline needs. */
bool store_read_without_events(const void *bytes, size_t size, struct profile *profile,
                               struct error *error);

void store_encode(const struct profile *profile, struct buffer *output);

/* Writes atomically, readable by the owner only, and keeps the file it replaces as PATH.old. */
bool store_save(const struct profile *profile, const char *path, struct error *error);

#endif
