/* jit_files CODE [STEP...]: runs a piece of jit_code.h for 100 ms. The steps come first:
 *   map=FILE, dump=FILE  copies FILE to where a JIT would write it
 *   owner=UID            gives the copy away
 *   link                 makes the copy a symbolic link
 *   old                  dates the copy back an hour
 * The last ones come after the run:
 *   delete               removes the copy
 *   kill                 dies by SIGKILL */
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "jit_code.h"

static char copy[64];
static const char *original;

static void make_copy(const char *source, bool is_dump)
{
    original = source;
    snprintf(copy, sizeof copy, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    int from = open(source, O_RDONLY);
    int to = open(copy, O_RDWR | O_CREAT | O_TRUNC, 0644);
    CHECK(from >= 0 && to >= 0 && sendfile(to, from, NULL, INT_MAX) >= 0, "%s", strerror(errno));
    CHECK(!is_dump || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, to, 0) != MAP_FAILED,
          "mmap");
}

static void prepare(const char *step)
{
    const char *value = strchrnul(step, '=') + 1;
    struct timespec past = { time(NULL) - 3600 };
    if (strncmp(step, "map=", 4) == 0 || strncmp(step, "dump=", 5) == 0)
        make_copy(value, step[0] == 'd');
    else if (strncmp(step, "owner=", 6) == 0)
        CHECK(chown(copy, strtol(value, NULL, 10), -1) == 0, "chown: %s", strerror(errno));
    else if (strcmp(step, "link") == 0)
        CHECK(original && unlink(copy) == 0 && symlink(original, copy) == 0, "symlink");
    else if (strcmp(step, "old") == 0)
        CHECK(utimensat(AT_FDCWD, copy, (struct timespec[]){ past, past }, 0) == 0, "utimensat");
}

#define PLACE_IF_WANTED(name)        \
    if (strcmp(argv[1], #name) == 0) \
    memcpy(CODE_ADDRESS, name##_code, CODE_SIZE(name))

int main(int argc, char **argv)
{
    CHECK(argc > 1, "no code");
    map_code_room();
    PLACE_IF_WANTED(multiply);
    PLACE_IF_WANTED(opaque);
    PLACE_IF_WANTED(slot);
    PLACE_IF_WANTED(register);
    for (int i = 2; i < argc; i++)
        prepare(argv[i]);
    run_code(CODE_ADDRESS, 100);
    if (strcmp(argv[argc - 1], "delete") == 0)
        unlink(copy);
    if (strcmp(argv[argc - 1], "kill") == 0)
        raise(SIGKILL);
    return report_ok();
}
