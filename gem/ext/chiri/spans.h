/* Chiri.span, and what the gem's hooks for Rails need. */
#ifndef GEM_SPANS_H
#define GEM_SPANS_H

#include "ruby_abi.h"

void spans_define(VALUE module, VALUE native);

#endif
