/* Loads the library in its second argument in such a way that its file does not last, and then
 * works in it. With PLUGIN it is that library. */
#ifdef PLUGIN
void plugin_work(void)
{
    for (volatile long i = 0; i < 100000000; i++)
        continue;
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *sleep_on(void *unused)
{
    pause();
    return unused;
}

static void *load_from_memory(const char *path, const char *folder, int is_closed)
{
    int memory = memfd_create("plugin", 0);
    sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30);
    char name[32];
    snprintf(name, sizeof name, "%s/%d", folder, memory);
    void *library = dlopen(name, RTLD_NOW);
    if (is_closed)
        close(memory);
    return library;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    const char *way = words[1];
    if (strstr(way, "threaded"))
        pthread_create(&(pthread_t){ 0 }, NULL, sleep_on, NULL);
    const char *folder = strstr(way, "dev") ? "/dev/fd" : "/proc/self/fd";
    void *library = strstr(way, "memfd") ? load_from_memory(words[2], folder, !strstr(way, "open"))
                                         : dlopen(words[2], RTLD_NOW);
    unlink(words[2]);
    ((void (*)(void))dlsym(library, "plugin_work"))();
    if (strstr(way, "killed"))
        raise(SIGKILL);
    return 0;
}
#endif
