/* -m objects. */
#ifndef AGENT_RUBY_ALLOCATIONS_FEATURE_H
#define AGENT_RUBY_ALLOCATIONS_FEATURE_H

#include "agent/ruby/vm.h"

extern const struct ruby_client ruby_objects_client;

#endif
