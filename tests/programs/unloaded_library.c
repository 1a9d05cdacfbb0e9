/* A library whose frame stays on the stack, and whose destructor calls its host. */
void (*at_unloading)(void);

void call_back(void (*function)(void));

void call_back(void (*function)(void))
{
    function();
    __asm__ volatile("");
}

__attribute__((destructor)) static void unload(void)
{
    if (at_unloading)
        at_unloading();
}
