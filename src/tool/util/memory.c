#include "tool/util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void (*on_exhaustion)(void);

void memory_on_exhaustion(void (*handler)(void))
{
    on_exhaustion = handler;
}

void memory_exhausted(void)
{
    if (on_exhaustion)
        on_exhaustion();
    abort();
}

static void *required(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_allocate(size_t count, size_t item_size)
{
    return required(calloc(GREATER(count, 1), GREATER(item_size, 1)));
}

void *memory_resize(void *block, size_t count, size_t item_size)
{
    return required(reallocarray(block, GREATER(count, 1), GREATER(item_size, 1)));
}

char *memory_copy_string(const char *text)
{
    return required(strdup(text));
}

char *memory_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return required(length < 0 ? NULL : text);
}
