/* Usage: scale_spool SAMPLES. Leaves the recording that the agent would after that many samples,
 * and prints its folder. The stacks are seeded walks through this program's own code, about 30
 * deep; as in a real program, new ones keep coming, but ever more slowly. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/spool/writer.h"

enum { DEPTH = 30, FORKS = 20, USUAL_ODDS = 8, MODULE = 1 };

static uint64_t pick(uint64_t limit)
{
    static uint64_t seed;
    return hash_word(++seed * HASH_GOLDEN_RATIO) % limit;
}

static const ElfW(Phdr) * find_code(void)
{
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    return segment;
}

static bool describe_program(struct spool_writer *writer)
{
    char path[PATH_MAX];
    struct stat status;
    if (!realpath("/proc/self/exe", path) || stat(path, &status) != 0)
        return false;
    struct module_record module = {
        .number = MODULE,
        .flags = MODULE_IS_EXECUTABLE,
        .file_size = status.st_size,
        .modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec,
    };
    writer_describe_thread(writer, 1, "main");
    return writer_add(writer, RECORD_MODULE, &module, sizeof module, path, strlen(path) + 1);
}

static spool_ref pick_stack(struct spool_header *spool, const ElfW(Phdr) * code)
{
    static struct stack_memo memo;
    frame_word frames[DEPTH];
    uint64_t way = 1;
    for (size_t depth = 0; depth < DEPTH; depth++) {
        way = hash_word(way + depth + (depth >= DEPTH - FORKS && pick(USUAL_ODDS) == 0));
        frames[depth] = frame_native(MODULE, code->p_vaddr + way % code->p_memsz);
    }
    return tree_stack(spool, &memo, frames, sizeof *frames, DEPTH);
}

int main(int argc, char **argv)
{
    int64_t samples = argc == 2 ? strtoll(argv[1], NULL, 10) : 0;
    struct recording_settings settings = recording_default_settings();
    char folder[PATH_MAX];
    int failure;
    struct recording *recording = recording_create(&settings, "/scale.chiri", folder, &failure);
    struct spool_origin origin = { .pid = 1, .program = "server" };
    struct spool_header *spool = recording ? spool_create(recording, folder, &origin) : NULL;
    if (!spool)
        return 1;
    struct spool_writer writer;
    writer_open(&writer, spool, &settings);
    if (!describe_program(&writer))
        return 1;
    const ElfW(Phdr) *code = find_code();
    for (int64_t i = 1; i <= samples; i++)
        writer_sample(&writer, (struct sample_record){ .time_ns = recording->start_ns +
                                                                  i * settings.period_ns,
                                                       .value = settings.period_ns,
                                                       .count = 1,
                                                       .stack = pick_stack(spool, code) });
    return puts(folder) < 0;
}
