#include "tool/process/moved_code.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/process/live_files.h"
#include "tool/process/proc.h"

struct loaded_file {
    char *path;
    uint64_t inode;
    uint64_t header_address;
    bool is_tried;
    struct elf_file *elf; /* or NULL */
    uint64_t bias;
};

struct search {
    pid_t thread;
    void (*visit)(void *context, const struct perf_mapping *original, bool is_program);
    void *context;
    struct loaded_file program;
    struct loaded_file library; /* the last whose start was seen */
};

static void close_file(struct loaded_file *file)
{
    free(file->path);
    elf_file_close(file->elf);
    *file = (struct loaded_file){ 0 };
}

/* It needs no mapping of the file, for all of them may have been moved. */
static void open_program(pid_t thread, struct loaded_file *program)
{
    char *link = memory_format("/proc/%d/exe", thread);
    char path[PATH_MAX] = "";
    struct stat status;
    GElf_Ehdr header;
    uint64_t entry = proc_auxiliary_value(thread, AT_ENTRY);
    if (entry && readlink(link, path, sizeof path - 1) > 0 && stat(link, &status) == 0 &&
        (program->elf = elf_file_open(link)) && gelf_getehdr(program->elf->elf, &header)) {
        program->path = memory_copy_string(path);
        program->inode = status.st_ino;
        program->bias = entry - header.e_entry;
    }
    program->is_tried = true;
    free(link);
}

static void open_library(pid_t thread, struct loaded_file *library)
{
    struct stat status;
    GElf_Phdr first;
    struct perf_mapping record = { .path = library->path, .inode = library->inode };
    char *place = library->path ? live_files_locate(thread, &record, library->path, &status) : NULL;
    library->elf = place ? elf_file_open(place) : NULL;
    if (library->elf && elf_file_segment_of_type(library->elf, PT_LOAD, &first))
        library->bias = library->header_address - (first.p_vaddr - first.p_offset);
    library->is_tried = true;
    free(place);
}

/* Visits the parts of `copy` that lie in the file's segments of code. */
static void visit_overlap(const struct search *search, const struct loaded_file *file,
                          struct mapping copy)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    GElf_Phdr segment;
    for (int i = 0; file->elf && file->path && gelf_getphdr(file->elf->elf, i, &segment); i++) {
        uint64_t address = file->bias + segment.p_vaddr;
        struct perf_mapping original = { .path = file->path,
                                         .inode = file->inode,
                                         .is_code = true };
        original.mapping.start = GREATER(copy.start, align_down(address, page_bytes));
        original.mapping.end = LESSER(copy.end, align_up(address + segment.p_filesz, page_bytes));
        original.mapping.offset = segment.p_offset + (original.mapping.start - address);
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            original.mapping.start < original.mapping.end)
            search->visit(search->context, &original, file == &search->program);
    }
}

/* The copy is in anonymous memory, or in a deleted file of hugetlbfs or memfd_create(). */
static void examine(void *context, const struct perf_mapping *record)
{
    struct search *search = context;
    bool has_file = record->inode && !strstr(record->path, " (deleted)");
    if (has_file && record->mapping.offset == 0 && record->inode != search->library.inode) {
        close_file(&search->library);
        search->library = (struct loaded_file){ memory_copy_string(record->path), record->inode,
                                                record->mapping.start };
    }
    if (has_file || !record->is_code || strcmp(record->path, "[vdso]") == 0)
        return;
    if (!search->program.is_tried)
        open_program(search->thread, &search->program);
    if (!search->library.is_tried)
        open_library(search->thread, &search->library);
    visit_overlap(search, &search->program, record->mapping);
    if (search->library.inode != search->program.inode)
        visit_overlap(search, &search->library, record->mapping);
}

void moved_code_each(pid_t thread,
                     void (*visit)(void *context, const struct perf_mapping *original,
                                   bool is_program),
                     void *context)
{
    struct search search = { thread, visit, context };
    proc_each_mapping(thread, examine, &search);
    close_file(&search.program);
    close_file(&search.library);
}
