/* Groups Ruby code into modules: one for each gem, and one each for Ruby's core, its standard
 * library and the application. */
#ifndef TOOL_DECODE_RUBY_GEMS_H
#define TOOL_DECODE_RUBY_GEMS_H

#include "tool/model/profile.h"

module_id gems_module_of_source(struct profile *profile, const char *path);

/* For methods written in C. NULL stands for the VM itself. */
module_id gems_module_of_binary(struct profile *profile, const char *path);

#endif
