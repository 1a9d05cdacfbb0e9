/* Gives up root if it has it, and then overwrites the plan in the recording that it shares: the
 * output with argv[1], and the command and settings with nonsense. It spins for 100 ms, and ends.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/spool/recording.h"

enum { NOBODY = 65534 };

int main(int argc, char **argv)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    void *start = NULL;
    for (char line[PATH_MAX]; !start && fgets(line, sizeof line, maps);) {
        if (strstr(line, "/" RECORDING_FILE "\n"))
            sscanf(line, "%p", &start);
    }
    if (argc < 2 || !start || (geteuid() == 0 && setuid(NOBODY) != 0))
        return 1;
    while (clock() < CLOCKS_PER_SEC / 10)
        continue;
    struct recording *recording = start;
    snprintf(recording->output, sizeof recording->output, "%s", argv[1]);
    strcpy(recording->command, "forged");
    recording->settings.meters = METER_BIT(METER_HEAP);
    return 0;
}
