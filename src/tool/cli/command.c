#include "tool/cli/command.h"

#include <stdio.h>
#include <string.h>

#include "tool/util/escape.h"

void command_say(const char *format, ...)
{
    struct buffer message = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&message, format, arguments);
    va_end(arguments);

    /* Later lines are indented, so that a name with a newline cannot pass for a message. */
    struct buffer text = { 0 };
    for (char *rest = message.bytes; rest;) {
        buffer_add_string(&text, text.size ? "\n  " : "chiri: ");
        escape_plain(&text, strsep(&rest, "\n"));
    }
    fprintf(stderr, "%s\n", buffer_string(&text));
    buffer_free(&text);
    buffer_free(&message);
}
