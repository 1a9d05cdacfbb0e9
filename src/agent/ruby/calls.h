/* -m calls for Ruby. */
#ifndef AGENT_RUBY_CALLS_H
#define AGENT_RUBY_CALLS_H

#include "agent/ruby/vm.h"

extern const struct ruby_client ruby_calls_client;

#endif
