#include "tool/sources/launch/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/architecture.h"
#include "tool/util/memory.h"

/* The kernel's limits on a script's first line, and on scripts that run scripts. */
enum { FIRST_LINE_BYTES = 256, MAX_INTERPRETERS = 5 };

/* 0 or an errno. */
static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

static char *search_path(const char *name, int *cause)
{
    const char *folders = getenv("PATH");
    *cause = ENOENT;
    for (const char *next = folders ? folders : "/bin:/usr/bin"; *name; next++) {
        int length = (int)strcspn(next, ":");
        char *path =
            length ? memory_format("%.*s/%s", length, next, name) : memory_format("./%s", name);
        int failure = check_runnable(path);
        if (!failure)
            return path;
        if (failure == EACCES && access(path, F_OK) == 0)
            *cause = EACCES;
        free(path);
        next += length;
        if (!*next)
            break;
    }
    return NULL;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
            status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static void inspect_elf(Elf *elf, int descriptor, struct program *program)
{
    GElf_Ehdr header;
    size_t segment_count;
    if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &segment_count) != 0)
        return;
    char loader[FIRST_LINE_BYTES] = "";
    for (size_t i = 0; i < segment_count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_INTERP &&
            pread(descriptor, loader, LESSER(segment.p_filesz, sizeof loader - 1),
                  (off_t)segment.p_offset) < 0)
            return;
    }
    /* The loader itself names no loader, yet preloads. */
    program->is_static = !loader[0] && !strstr(program->binary_path, "/ld-linux") &&
                         !strstr(program->binary_path, "/ld.so");
    program->is_foreign = header.e_ident[EI_CLASS] != ELFCLASS64 || strstr(loader, "ld-musl") ||
                          header.e_machine != (RUNS_ON_X86_64 ? EM_X86_64 : EM_AARCH64);
}

/* Returns whether the file is a script, whose interpreter has then taken its place. */
static bool inspect(struct program *program)
{
    program->gains_privileges = gains_privileges(program->binary_path);
    int descriptor = open(program->binary_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    char line[FIRST_LINE_BYTES] = "";
    bool is_script = pread(descriptor, line, sizeof line - 1, 0) > 2 && strncmp(line, "#!", 2) == 0;
    if (is_script) {
        const char *interpreter = line + 2 + strspn(line + 2, " \t");
        free(program->binary_path);
        program->binary_path =
            memory_format("%.*s", (int)strcspn(interpreter, " \t\n"), interpreter);
    } else {
        elf_version(EV_CURRENT);
        Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
        inspect_elf(elf, descriptor, program);
        elf_end(elf);
    }
    close(descriptor);
    return is_script;
}

int program_explain_failure(const char *name, int cause, struct error *error)
{
    bool is_here = access(name, F_OK) == 0;
    if (cause != ENOENT)
        error_set(error, "cannot run %s: %s%s", name, strerror(cause),
                  cause == EACCES ? "; make it executable with chmod +x" : "");
    else if (!strchr(name, '/') && is_here)
        error_set(error, "%s: command not found; for the file in this folder, write ./%s", name,
                  name);
    else if (is_here)
        error_set(error,
                  "cannot run %s: its interpreter or loader was not found; check its first line",
                  name);
    else if (strpbrk(name, " ="))
        error_set(error,
                  "%s: command not found; no shell reads the command, so give its words apart, and "
                  "set variables before chiri",
                  name);
    else
        error_set(error, "%s: command not found; check the name and PATH", name);
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

bool program_find(const char *name, struct program *program, int *status, struct error *error)
{
    *program = (struct program){ 0 };
    int cause;
    if (!strchr(name, '/'))
        program->path = search_path(name, &cause);
    else if (!(cause = check_runnable(name)))
        program->path = memory_copy_string(name);
    if (!program->path) {
        *status = program_explain_failure(name, cause, error);
        return false;
    }
    program->binary_path = memory_copy_string(program->path);
    for (int depth = 0; depth < MAX_INTERPRETERS && inspect(program); depth++)
        continue;
    return true;
}

void program_free(struct program *program)
{
    free(program->path);
    free(program->binary_path);
    *program = (struct program){ 0 };
}
