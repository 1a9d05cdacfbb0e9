#include "tool/formats/stack_copy.h"

#include "common/unwind/cfi.h"

/* A copy has at most 64 KiB, and a frame at least 16 bytes. */
enum { MOST_FRAMES = 4200, PAGE_BYTES = 4096, REGISTER_PC = UNWIND_REGISTER_COUNT };

struct copy_unwinder {
    struct mapped_files *files;
    const struct address_space *space;
    void *cache_memory;
    struct word_map modules;             /* a hash of a mapping, to its struct unwind_module */
    VECTOR(struct unwind_module) tables; /* by a file's number; not placed anywhere */
    struct arena arena;
    struct walk walk;
    struct walked_frame frames[MOST_FRAMES];
};

struct copy_unwinder *copy_unwinder_create(struct mapped_files *files)
{
    struct copy_unwinder *unwinder = memory_allocate(1, sizeof *unwinder);
    unwinder->files = files;
    unwinder->cache_memory = memory_allocate(1, UNWIND_CACHE_BYTES + PAGE_BYTES);
    return unwinder;
}

void copy_unwinder_free(struct copy_unwinder *unwinder)
{
    if (!unwinder)
        return;
    word_map_free(&unwinder->modules);
    VECTOR_FREE(&unwinder->tables);
    arena_free(&unwinder->arena);
    free(unwinder->cache_memory);
    free(unwinder);
}

static int by_function(const void *left, const void *right)
{
    return COMPARE(((const struct unwind_index_row *)left)->function,
                   ((const struct unwind_index_row *)right)->function);
}

static void build_index(const struct elf_file *elf, struct arena *arena,
                        struct unwind_module *module)
{
    struct elf_section section;
    if (!elf_file_section_named(elf, ".eh_frame", &section))
        return;
    struct cursor tables = elf_file_section_bytes(elf, &section);
    module->tables = tables.start;
    module->tables_size = cursor_left(&tables);
    module->tables_address = module->header_address = section.header.sh_addr;
    VECTOR(struct unwind_index_row) rows = { 0 };
    for (size_t offset = 0, next = 1; next && offset < module->tables_size; offset = next) {
        struct cfi_entry entry;
        if (cfi_read_entry(module, offset, &entry, &next))
            VECTOR_PUSH(&rows,
                        (struct unwind_index_row){ (int32_t)(entry.start - module->header_address),
                                                   (int32_t)offset });
    }
    VECTOR_SORT(&rows, by_function);
    module->index =
        arena_copy(arena, rows.count ? (void *)rows.items : "", rows.count * sizeof *rows.items);
    module->index_count = rows.count;
    VECTOR_FREE(&rows);
}

/* The header and the entries lie together in one segment, in either order. */
void stack_copy_find_tables(const struct elf_file *elf, struct arena *arena,
                            struct unwind_module *module)
{
    GElf_Phdr header;
    GElf_Phdr segment;
    if (!elf_file_segment_of_type(elf, PT_GNU_EH_FRAME, &header)) {
        build_index(elf, arena, module);
        return;
    }
    for (int i = 0; gelf_getphdr(elf->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || header.p_vaddr - segment.p_vaddr >= segment.p_filesz)
            continue;
        struct cursor tables = elf_file_bytes_at(elf, segment.p_vaddr);
        module->tables = tables.start;
        module->tables_size = cursor_left(&tables);
        module->tables_address = segment.p_vaddr;
        module->header_address = header.p_vaddr;
    }
}

static const struct unwind_module *tables_of(struct copy_unwinder *unwinder,
                                             const struct mapped_file *file)
{
    VECTOR_EXTEND(&unwinder->tables, file->number + 1);
    struct unwind_module *module = &unwinder->tables.items[file->number];
    if (!module->number)
        stack_copy_find_tables(file->binary->file, &unwinder->arena, module);
    module->number = file->number;
    return module;
}

static const struct unwind_module *find_module(void *context, uintptr_t address)
{
    struct copy_unwinder *unwinder = context;
    const struct mapping *mapping = address_space_find(unwinder->space, address);
    if (!mapping || !mapping->file || mapping->file->number >= FRAME_MAX_MODULES)
        return NULL;
    uint64_t key = hash_combine(hash_combine(mapping->start, mapping->end),
                                hash_combine(mapping->offset, mapping->file->number));
    const uint64_t *known = word_map_find(&unwinder->modules, key);
    if (known)
        return (const struct unwind_module *)(uintptr_t)*known;
    uint64_t elf_address;
    if (!mapping_elf_address(unwinder->files, mapping, address, &elf_address) ||
        mapping->file->binary->file->architecture != ARCHITECTURE_NATIVE)
        return NULL;
    struct unwind_module *module =
        arena_copy(&unwinder->arena, tables_of(unwinder, mapping->file), sizeof *module);
    module->start = mapping->start;
    module->end = mapping->end;
    module->bias = address - elf_address;
    *word_map_at(&unwinder->modules, key) = (uintptr_t)module;
    return module;
}

static bool is_code(void *context, uintptr_t address)
{
    const struct copy_unwinder *unwinder = context;
    return address_space_find(unwinder->space, address) != NULL;
}

static bool read_code(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    const struct unwind_module *module = find_module(window->context, address);
    if (!module)
        return false;
    const struct copy_unwinder *unwinder = window->context;
    const struct mapped_file *file = unwinder->files->files.items[module->number - 1];
    struct cursor code = elf_file_bytes_at(file->binary->file, address - module->bias);
    return cursor_read(&code, into, size);
}

/* DWARF's number for one of perf's, or REGISTER_PC, or -1. */
static int dwarf_number(unsigned perf_number)
{
#if defined(__x86_64__)
    enum { PERF_R8 = 16, PERF_R15 = 23 };
    static const int first[] = { 0, 3, 2, 1, 4, 5, UNWIND_FP, UNWIND_SP, REGISTER_PC };
    if (perf_number < COUNT_OF(first))
        return first[perf_number];
    return perf_number >= PERF_R8 && perf_number <= PERF_R15 ? (int)perf_number - PERF_R8 + 8 : -1;
#else
    return perf_number <= REGISTER_PC ? (int)perf_number : -1;
#endif
}

struct unwind_frame stack_copy_first_frame(struct stack_copy copy)
{
    struct unwind_frame frame = { .is_interrupted = true };
    for (uint64_t mask = copy.register_mask; mask; mask &= mask - 1) {
        int number = dwarf_number(__builtin_ctzll(mask));
        uint64_t value = cursor_u64(&copy.registers);
        if (number == REGISTER_PC)
            frame.pc = value;
        else if (number == UNWIND_SP)
            frame.sp = value;
        else if (number >= 0)
            unwind_frame_set(&frame, number, value);
    }
    return frame;
}

const struct walk *copy_unwinder_walk(struct copy_unwinder *unwinder,
                                      const struct address_space *space, struct stack_copy copy)
{
    unwinder->space = space;
    unwinder->walk = (struct walk){ .frames = unwinder->frames,
                                    .capacity = MOST_FRAMES,
                                    .step_limit = MOST_FRAMES };
    struct unwind_frame frame = stack_copy_first_frame(copy);
    if (!frame.pc || !frame.sp)
        return &unwinder->walk;
    struct unwinder stepper = {
        .cache = (void *)align_up((uintptr_t)unwinder->cache_memory, PAGE_BYTES),
        .find_module = find_module,
        .is_code = is_code,
        .context = unwinder,
    };
    struct stack_window window = {
        .low = frame.sp,
        .high = frame.sp + cursor_left(&copy.stack),
        .offset = (uintptr_t)copy.stack.next - frame.sp,
        .read_outside = read_code,
        .context = unwinder,
    };
    unwind_walk(&stepper, &window, &frame, &unwinder->walk);
    return &unwinder->walk;
}
