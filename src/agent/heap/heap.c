#include "agent/heap/heap.h"

bool heap_sees_malloc(void)
{
    return false;
}
