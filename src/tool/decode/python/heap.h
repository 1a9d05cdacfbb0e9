/* What heap mode needs to know of Python. */
#ifndef TOOL_DECODE_PYTHON_HEAP_H
#define TOOL_DECODE_PYTHON_HEAP_H

#include "tool/decode/reader.h"

/* For a heap profile with Python frames, after all its images. */
void python_heap_finish(struct finalize *finalize);

#endif
