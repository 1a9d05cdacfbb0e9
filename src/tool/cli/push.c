#include "tool/cli/push.h"

#include <string.h>

#include "tool/process/proc.h"
#include "tool/util/file.h"

const struct option_spec record_push_options[] = {
    { "push", 0, "URL",
      "With --every: send each window to this Pyroscope server. CHIRI_PUSH_TOKEN, or "
      "CHIRI_PUSH_USER and CHIRI_PUSH_PASSWORD, sign in" },
    { "service", 0, "NAME", "With --push: the service's name there (default: the program's)" },
    { "tag", 0, "KEY=VALUE", "With --push: a label for all that is sent; may be repeated" },
    { 0 },
};

bool push_prepare(const struct arguments *arguments, struct run *run, struct pusher **pusher,
                  struct error *error)
{
    if (!arguments_has(arguments, "push"))
        return (!arguments_has(arguments, "service") && !arguments_has(arguments, "tag")) ||
               error_set_usage(error,
                               "--service and --tag label what is pushed; give --push URL too");
    if (!run->settings.window_ns)
        return error_set_usage(error, "--push sends windows; give --every SECONDS too, such as 10");
    char name[16] = "";
    if (run->pids.count)
        proc_thread_name(run->pids.items[0], name);
    const char *program = run->words ? file_base_name(run->words[0]) : name;
    struct push_options options = {
        .url = (char *)arguments_text(arguments, "push", ""),
        .service = arguments_text(arguments, "service", *program ? program : "unknown"),
        .folder = run->output,
        .warn = command_say,
        .say = run->say,
    };
    VECTOR_EACH(&arguments->options, option) {
        if (strcmp(option->spec->name, "tag") == 0)
            VECTOR_PUSH(&options.tags, option->value);
    }
    *pusher = pusher_create(&options, error);
    VECTOR_FREE(&options.tags);
    run->windows.on_window = pusher_add;
    run->windows.context = *pusher;
    return *pusher != NULL;
}
