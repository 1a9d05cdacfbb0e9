#include "tool/cli/command.h"

#include <stdio.h>
#include <string.h>

#include "tool/util/escape.h"

const struct command *const all_commands[] = {
    &record_command,      &top_command,      &stacks_command,
    &report_command,      &annotate_command, &view_command,
    &shell_command,       &diff_command,     &merge_command,
    &info_command,        &export_command,   &stat_command,
    &doctor_command,      &finish_command,   &snapshot_command,
    &completions_command, &manual_command,   NULL,
};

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
