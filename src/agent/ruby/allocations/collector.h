/* What counting objects needs of Ruby's collector. All of it needs the GVL. */
#ifndef AGENT_RUBY_ALLOCATIONS_COLLECTOR_H
#define AGENT_RUBY_ALLOCATIONS_COLLECTOR_H

#include "common/ruby/layout.h"

/* False when this Ruby lacks a function that the rest needs. From the first success on,
 * `after_compaction` is called by each compaction, while collector_new_address() can answer. */
bool collector_prepare(void (*after_compaction)(void *unused));

/* `object` itself, unless it has moved. */
ruby_value collector_new_address(ruby_value object);

/* Frees all garbage, even if the program has turned the collector off. */
void collector_collect(void);

/* Other Ractors stand still meanwhile. `visit` must not allocate. */
void collector_visit(void (*visit)(ruby_value object, void *context), void *context);

/* Since the VM began. Hooks may call it. */
size_t collector_objects_made(void);

size_t collector_slot_bytes(ruby_value object);
/* With the memory that it owns, as ObjectSpace.memsize_of counts. Not for hooks. */
size_t collector_all_bytes(ruby_value object);

#endif
