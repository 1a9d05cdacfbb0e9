/* Embeds Python, and runs the code in its first argument on a thread of its own making. With a
 * second argument, it loads that libpython by dlopen; otherwise it must be linked with one. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static void *python;

#define CALL(type, name, ...) ((type)dlsym(python, #name))(__VA_ARGS__)

static void *run_script(void *code)
{
    int state = CALL(int (*)(void), PyGILState_Ensure);
    int failure = CALL(int (*)(const char *), PyRun_SimpleString, code);
    CALL(void (*)(int), PyGILState_Release, state);
    return failure ? code : NULL;
}

int main(int count, char **arguments)
{
    python = dlopen(count > 2 ? arguments[2] : NULL, RTLD_NOW | RTLD_GLOBAL);
    if (!python)
        return 2;
    CALL(void (*)(void), Py_Initialize);
    void *saved = CALL(void *(*)(void), PyEval_SaveThread);
    pthread_t thread;
    void *failure;
    pthread_create(&thread, NULL, run_script, arguments[1]);
    pthread_join(thread, &failure);
    CALL(void (*)(void *), PyEval_RestoreThread, saved);
    return CALL(int (*)(void), Py_FinalizeEx) || failure;
}
