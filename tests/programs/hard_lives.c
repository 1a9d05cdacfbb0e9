/* Does to itself what its argument names, and then 200 ms of work. */
#include "gauntlet.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { NOBODY = 65534, BRANCHING_DEPTH = 40 };

PROFILED static void *work(void *unused)
{
    burn_ms(200);
    return unused;
}

static void work_in_thread(void)
{
    pthread_join(start_thread(work, NULL), NULL);
}

static void run_out_of_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 });
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    work_in_thread();
}

static void change_user_and_folder(void)
{
    CHECK(chdir("/") == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "%s", strerror(errno));
    work_in_thread();
    pid_t child = fork();
    if (child == 0) {
        burn_ms(20);
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child failed");
}

/* Nearly every sample has a stack of its own, which soon fills a small spool. */
PROFILED static void branch(int depth, uint64_t way)
{
    if (depth == 0) {
        burn_us(200);
    } else if (way & 1) {
        branch(depth - 1, way >> 1);
        keep(&way);
    } else {
        branch(depth - 1, way >> 1);
        keep(&depth);
    }
}

int main(int argc, char **argv)
{
    const char *life = argc > 1 ? argv[1] : "";
    if (strcmp(life, "descriptors") == 0)
        run_out_of_descriptors();
    else if (strcmp(life, "user") == 0)
        change_user_and_folder();
    else if (strcmp(life, "deleted") == 0 && unlink(argv[0]) == 0)
        work(NULL);
    for (uint64_t i = 0; strcmp(life, "many_stacks") == 0 && i < 2000; i++)
        branch(BRANCHING_DEPTH, i * 0x9e3779b97f4a7c15U >> 20);
    return report_ok();
}
