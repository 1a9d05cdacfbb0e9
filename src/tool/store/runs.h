/* A run is some consecutive rows of one table, stored column by column. */
#ifndef TOOL_STORE_RUNS_H
#define TOOL_STORE_RUNS_H

#include "common/base/cursor.h"
#include "tool/model/profile.h"
#include "tool/util/buffer.h"

/* Appends rows `first` up to `end` of the table that `tag` names, with the run's header. */
void runs_write(struct buffer *block, const struct profile *profile, unsigned tag, size_t first,
                size_t end);

/* Appends `count` rows to the table, and never an invalid one. Unknown tags are skipped. */
bool runs_read(struct cursor *body, struct profile *profile, uint64_t tag, uint64_t count);

#endif
