/* Finding and starting the user's browser. */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/util/file.h"
#include "tool/views/html.h"

/* An opener that is going to fail does so at once; a browser may run for days. */
enum { WAIT_MS = 400, POLL_MS = 10 };

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* In a session of its own, with none of our streams, so that it outlives the terminal and holds
 * no pipe open. */
static bool spawn_detached(char *const *words, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    bool is_started = posix_spawnp(pid, words[0], &actions, &attributes, words, environ) == 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return is_started;
}

static bool runs_or_succeeds(pid_t pid)
{
    for (int waited_ms = 0; waited_ms < WAIT_MS; waited_ms += POLL_MS) {
        int status;
        if (waitpid(pid, &status, WNOHANG) == pid)
            return WIFEXITED(status) && WEXITSTATUS(status) == 0;
        usleep(POLL_MS * 1000);
    }
    return true;
}

/* `command` is words with spaces between. The path takes the place of %s, or else comes last; no
 * shell sees it. */
static bool try_command(char *command, char *path)
{
    VECTOR(char *) words = { 0 };
    bool has_path = false;
    for (char *rest, *word = strtok_r(command, " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        bool is_path = words.count > 0 && strcmp(word, "%s") == 0;
        VECTOR_PUSH(&words, is_path ? path : word);
        has_path |= is_path;
    }
    if (words.count == 0)
        return false;
    VECTOR_PUSH(&words, has_path ? NULL : path);
    VECTOR_PUSH(&words, NULL);
    pid_t pid;
    bool is_open = spawn_detached(words.items, &pid) && runs_or_succeeds(pid);
    VECTOR_FREE(&words);
    return is_open;
}

bool html_open_in_browser(const char *path)
{
    /* Without a display, xdg-open falls back on browsers for the terminal, which have no canvas. */
    bool has_display = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    const char *chosen = getenv("BROWSER");
    char *commands =
        memory_format("%s:%s:%s", chosen ? chosen : "", is_set("WSL_DISTRO_NAME") ? "wslview" : "",
                      has_display ? "xdg-open:firefox:chromium:google-chrome" : "");
    char *absolute = file_absolute_path(path);
    bool is_open = false;
    for (char *rest, *command = strtok_r(commands, ":", &rest); command && !is_open;
         command = strtok_r(NULL, ":", &rest))
        is_open = try_command(command, absolute);
    free(absolute);
    free(commands);
    return is_open;
}
