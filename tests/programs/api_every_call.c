/* Makes every call of chiri.h, as C or as C++, and prints how many arguments were evaluated. */
#include <chiri/chiri.h>
#include <stdio.h>

static int evaluated;

static const char *counted(const char *text)
{
    evaluated++;
    return text;
}

int main(void)
{
    struct chiri_options options = CHIRI_OPTIONS_INIT;
    struct chiri_slot *slot = chiri_slot_for(counted("op"));
    const struct chiri_value *value = chiri_intern(counted("add"));
    int failure = chiri_start(&options);
    chiri_register_thread();
    chiri_set(slot, chiri_intern_bytes(counted("sub"), 3));
    chiri_set(slot, value);
    chiri_label(counted("request"), NULL);
    chiri_mark(counted("here"));
    chiri_pause();
    chiri_resume();
    chiri_snapshot(counted("early.chiri"));
    printf("%d evaluated, started %d, same %d\n", evaluated, chiri_is_started(),
           chiri_get(slot) == value);
    if (failure || chiri_stop() != 0)
        puts(chiri_error());
    return 0;
}
