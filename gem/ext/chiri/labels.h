/* Chiri.label. The agent keeps labels and the open span for each native thread; this makes them a
 * fiber's. */
#ifndef GEM_LABELS_H
#define GEM_LABELS_H

#include "ruby_abi.h"

void labels_define(VALUE module);

/* Before the calling thread sets a label or enters a span. */
void labels_follow_fibers(void);

/* A String for any object; for a Symbol, without making one. */
VALUE labels_text_of(VALUE object);

#endif
