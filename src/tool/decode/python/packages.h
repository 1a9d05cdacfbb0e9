/* The package that a file of a Python program belongs to, by its path. */
#ifndef TOOL_DECODE_PYTHON_PACKAGES_H
#define TOOL_DECODE_PYTHON_PACKAGES_H

#include "tool/model/profile.h"

/* An installed package, the standard library, or the application. */
module_id packages_module_of_source(struct profile *profile, const char *path);

/* Gives the extensions and libraries that lie in a package that package's name. */
void packages_name_binaries(struct profile *profile);

#endif
