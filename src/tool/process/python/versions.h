/* The words for a Python's version, and for why its frames cannot be read. */
#ifndef TOOL_PROCESS_PYTHON_VERSIONS_H
#define TOOL_PROCESS_PYTHON_VERSIONS_H

#include "common/python/records.h"

struct python_text {
    char text[160];
};

struct python_text python_version_text(uint32_t version);

/* A warning with its fix, for any `support` but PYTHON_READABLE. */
struct python_text python_support_text(uint32_t support, uint32_t version);

#endif
