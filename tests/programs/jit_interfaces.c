/* jit_interfaces INTERFACE: runs jit_first for 200 ms, and then jit_second for 100 ms at the same
 * address. Where the interface has lines, their loops are lines 12 and 22 of toy.src. */
#include <chiri/CAJITNTFLib.h>
#include <chiri/jit.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <wchar.h>

#include "jit_code.h"

#define SOURCE "toy.src"

struct function {
    const char *name;
    const char *bytes;
    uint32_t first_line;
};

static void say_nothing(const struct function *function)
{
    (void)function;
}

static void write_map(const struct function *function, const char *mode)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, mode);
    CHECK(map, "%s: %s", path, strerror(errno));
    fprintf(map, "%p %zx %s\n", (void *)CODE_ADDRESS, CODE_SIZE(multiply), function->name);
    fclose(map);
}

static void to_map(const struct function *function)
{
    write_map(function, "a");
}

static void to_new_map(const struct function *function)
{
    write_map(function, "w");
    if (function->bytes == multiply_code)
        to_map(function); /* so that the next one is shorter */
}

#define PUT(file, type, ...) \
    fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, file)

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    CHECK(dump, "%s: %s", path, strerror(errno));
    PUT(dump, uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, getpid(), 0, 0, 0, 0);
    fflush(dump);
    CHECK(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED, "mmap");
    return dump;
}

static void put_head(FILE *dump, uint32_t kind, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    PUT(dump, uint32_t, kind, 16 + size);
    PUT(dump, uint64_t, now.tv_sec * 1000000000 + now.tv_nsec);
}

static void to_dump(const struct function *function)
{
    static FILE *dump;
    dump = dump ? dump : open_dump();
    const uintptr_t start = (uintptr_t)CODE_ADDRESS;
    const uint32_t offsets[] = { 0, LOOP_OFFSET, RETURN_OFFSET };
    put_head(dump, 2, 16 + 3 * (16 + sizeof SOURCE));
    PUT(dump, uint64_t, start, 3);
    for (uint32_t i = 0; i < 3; i++) {
        PUT(dump, uint64_t, start + offsets[i]);
        PUT(dump, uint32_t, function->first_line + i, 0);
        fwrite(SOURCE, sizeof SOURCE, 1, dump);
    }
    put_head(dump, 0, 40 + strlen(function->name) + 1 + CODE_SIZE(multiply));
    PUT(dump, uint32_t, getpid(), getpid());
    PUT(dump, uint64_t, start, start, CODE_SIZE(multiply), function->first_line);
    fwrite(function->name, strlen(function->name) + 1, 1, dump);
    fwrite(function->bytes, CODE_SIZE(multiply), 1, dump);
    fflush(dump);
}

struct gdb_entry {
    struct gdb_entry *next;
    struct gdb_entry *previous;
    const void *object;
    uint64_t size;
};

struct {
    uint32_t version;
    uint32_t action;
    struct gdb_entry *relevant;
    struct gdb_entry *first;
} __jit_debug_descriptor = { .version = 1 }; /* NOLINT(bugprone-reserved-identifier) */

/* Both entries and both objects have one address, as they may after a free. */
static void to_gdb(const struct function *function)
{
    static struct object {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        Elf64_Sym symbols[2];
        char names[32];
    } object;
    static struct gdb_entry entry = { .object = &object, .size = sizeof object };
    __jit_debug_descriptor.first = NULL;
    object = (struct object){
        .header = { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                    .e_type = ET_REL,
                    .e_machine = EM_X86_64,
                    .e_version = EV_CURRENT,
                    .e_shoff = offsetof(struct object, sections),
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = 4,
                    .e_shstrndx = 3 },
        .sections[1] = { .sh_name = 1,
                         .sh_type = SHT_NOBITS,
                         .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                         .sh_addr = (uintptr_t)CODE_ADDRESS,
                         .sh_size = CODE_SIZE(multiply) },
        .sections[2] = { .sh_type = SHT_SYMTAB,
                         .sh_offset = offsetof(struct object, symbols),
                         .sh_size = sizeof object.symbols,
                         .sh_link = 3,
                         .sh_info = 1,
                         .sh_entsize = sizeof(Elf64_Sym) },
        .sections[3] = { .sh_type = SHT_STRTAB,
                         .sh_offset = offsetof(struct object, names),
                         .sh_size = sizeof object.names },
        .symbols[1] = { .st_name = sizeof "\0.text",
                        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_shndx = 1,
                        .st_size = CODE_SIZE(multiply) },
        .names = "\0.text",
    };
    memcpy(object.names + sizeof "\0.text", function->name, strlen(function->name));
    __jit_debug_descriptor.first = keep(&entry);
}

/* As VTune's stub does it. An entry's offset ends its line. */
static void to_vtune(const struct function *function)
{
    const char *path = getenv("INTEL_JIT_PROFILER64");
    void *collector = path ? dlopen(path, RTLD_LAZY) : NULL;
    CHECK(collector, "no collector");
    unsigned (*initialize)(void) = (unsigned (*)(void))dlsym(collector, "Initialize");
    unsigned (*notify)(unsigned, void *) =
        (unsigned (*)(unsigned, void *))dlsym(collector, "NotifyEvent");
    CHECK(initialize && notify && initialize() == 1, "the collector is not sampling");
    uint32_t line = function->first_line;
    uint32_t lines[] = {
        LOOP_OFFSET, line, RETURN_OFFSET, line + 1, CODE_SIZE(multiply), line + 2
    };
    uint64_t method[8] = { line, (uintptr_t)function->name, (uintptr_t)CODE_ADDRESS,
                           CODE_SIZE(multiply) | UINT64_C(3) << 32, (uintptr_t)lines };
    /* The two versions of the event have the source file in different places. */
    bool is_v2 = function->bytes == rotate_code;
    method[is_v2 ? 6 : 7] = (uintptr_t)SOURCE;
    CHECK(notify(is_v2 ? 21 : 13, method), "the event was refused");
    uint64_t inlined[8] = { (line + 1) | (uint64_t)line << 32, (uintptr_t) "jit_inlined",
                            (uintptr_t)CODE_ADDRESS + LOOP_OFFSET, RETURN_OFFSET - LOOP_OFFSET };
    CHECK(!is_v2 || notify(16, inlined), "the inlined method was refused");
}

static void to_codeanalyst(const struct function *function)
{
    wchar_t name[32];
    swprintf(name, 32, L"%s", function->name);
    CHECK(CAJIT_Initialize() && CAJIT_LogJITCode(CODE_ADDRESS, CODE_SIZE(multiply), name), "CAJIT");
    CAJIT_CompleteJITLog();
}

static void to_api(const struct function *function)
{
    uint32_t line = function->first_line;
    struct chiri_jit_line lines[] = { { RETURN_OFFSET, line + 2 },
                                      { 0, line },
                                      { LOOP_OFFSET, line + 1 } };
    CHECK(chiri_jit_register_lines(CODE_ADDRESS, CODE_SIZE(multiply), function->name, SOURCE, lines,
                                   3) == 0,
          "refused");
}

static const struct interface {
    const char *name;
    void (*announce)(const struct function *function);
} interfaces[] = {
    { "none", say_nothing }, { "map", to_map },         { "jitdump", to_dump },
    { "gdb", to_gdb },       { "vtune", to_vtune },     { "codeanalyst", to_codeanalyst },
    { "api", to_api },       { "new_map", to_new_map },
};

static void generate_and_run(const struct interface *interface, struct function function,
                             int milliseconds)
{
    memcpy(CODE_ADDRESS, function.bytes, CODE_SIZE(multiply));
    interface->announce(&function);
    run_code(CODE_ADDRESS, milliseconds);
}

int main(int argc, char **argv)
{
    map_code_room();
    for (size_t i = 0; argc > 1 && i < sizeof interfaces / sizeof *interfaces; i++) {
        if (strcmp(argv[1], interfaces[i].name) != 0)
            continue;
        generate_and_run(&interfaces[i], (struct function){ "jit_first", multiply_code, 11 }, 200);
        generate_and_run(&interfaces[i], (struct function){ "jit_second", rotate_code, 21 }, 100);
        usleep(100000); /* The kernel source reads code a moment after its samples. */
        munmap(CODE_ADDRESS, CODE_ROOM);
        return report_ok();
    }
    return 2;
}
