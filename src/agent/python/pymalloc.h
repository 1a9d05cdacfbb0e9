/* Python takes blocks of up to 512 bytes from arenas of its own. In heap mode, those blocks are
 * counted in place of the arenas, so that each is charged to the line that asked for it. */
#ifndef AGENT_PYTHON_PYMALLOC_H
#define AGENT_PYTHON_PYMALLOC_H

#include "common/base/compiler.h"

/* In the hook on mmap: whether this is an arena whose blocks are counted. The first one puts the
 * hooks in place, for it shows that Python has chosen its allocators. */
bool python_pymalloc_is_arena(size_t size, uintptr_t caller);

#endif
