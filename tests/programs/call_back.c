/* A plugin that stays on the stack while its host waits. */
void call_back(void (*function)(void));

void call_back(void (*function)(void))
{
    function();
}
