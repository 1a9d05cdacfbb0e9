#include "tool/sources/launch/footprint.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/compiler.h"

/* The C library, the loader and the sanitizers, which a child does use, have less than this. */
enum { LARGE_TABLES_BYTES = 128 * 1024 };

/* Relocated constants are private memory, and come before the dynamic section, which stays so that
 * the child can still bind symbols. */
static int exclude_tables(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        uint64_t address = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
        if (library->dlpi_phdr[i].p_type == PT_GNU_RELRO)
            start = align_up(address, page_bytes);
        else if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            end = align_down(address, page_bytes);
    }
    if (library->dlpi_name[0] && end > start && end - start >= LARGE_TABLES_BYTES)
        madvise((void *)start, end - start, MADV_DONTFORK);
    return 0;
}

void footprint_keep_from_children(void)
{
    dl_iterate_phdr(exclude_tables, NULL);
}
