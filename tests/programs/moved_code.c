/* Moves its own code, or with PLUGIN a library's, onto other memory at the same address, as
 * huge-page remappers do. "memfd" as the first argument puts it in a file, as hugetlbfs would. It
 * says when it has, and then counts to the second argument. */
#ifndef HOST
__attribute__((noinline)) void spin(long limit)
{
    for (volatile long i = 0; i < limit; i++)
        continue;
}
#endif

#ifndef PLUGIN
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void spin(long limit);

static int move_if_it_spins(struct dl_phdr_info *info, size_t info_size, void *kind)
{
    (void)info_size;
    uintptr_t page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (uintptr_t)spin - address >= segment->p_memsz)
            continue;
        void *start = (void *)(address / page * page);
        size_t size = (address % page + segment->p_memsz + page - 1) / page * page;
        int file = strcmp(kind, "memfd") == 0 ? memfd_create("text", 0) : -1;
        if (file >= 0 && ftruncate(file, (off_t)size) != 0)
            abort();
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
        memcpy(copy, start, size);
        mprotect(copy, size, PROT_READ | PROT_EXEC);
        if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
            abort();
        /* The kernel reports these, though not the move. */
        mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
        mprotect(start, size, PROT_READ | PROT_EXEC);
    }
    return 0;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    dl_iterate_phdr(move_if_it_spins, words[1]);
    puts("moved");
    fflush(stdout);
    spin(strtol(words[2], NULL, 10));
    return 0;
}
#endif
