/* Chiri.label. The agent keeps labels for each native thread; this makes them a fiber's. */
#ifndef GEM_LABELS_H
#define GEM_LABELS_H

#include "ruby_abi.h"

void labels_define(VALUE module);

#endif
