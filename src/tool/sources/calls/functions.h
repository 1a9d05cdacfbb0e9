/* The functions of -e call:, and where the files of a process have them. */
#ifndef TOOL_SOURCES_CALLS_FUNCTIONS_H
#define TOOL_SOURCES_CALLS_FUNCTIONS_H

#include "tool/process/address_space.h"
#include "tool/util/error.h"

#define CALL_PREFIX "call:"

/* As many as an x86 processor has, and at least as many as any AArch64 server has. */
enum { MOST_BREAKPOINTS = 4 };

struct named_function {
    const char *text;  /* as the user gave it */
    const char *place; /* a library or a source file, from before a colon; or NULL */
    const char *name;
    const char *identifier;       /* the part of the name that any symbol for it holds */
    VECTOR(const char *) similar; /* names that were seen, and may have been meant */
    const char *trouble;          /* why some of its calls are not counted; or NULL */
    /* Those that had it, or else the programs that were searched. */
    VECTOR(struct binary *) binaries;
    bool was_found;
    bool is_looping; /* it jumps back to its first instruction */
};

/* Start with all zeroes. */
struct call_functions {
    VECTOR(struct named_function) named;
    struct profile *unused_profile;
    struct symbolizer *symbolizer;
    struct word_map searches; /* from a binary to what it has */
    struct word_map binaries; /* from a mapped file's number */
    struct arena arena;
};

/* `list` is what -e was given: call:A,call:B or call:A,B. */
bool call_functions_parse(struct call_functions *functions, const char *list, struct error *error);
void call_functions_free(struct call_functions *functions);

/* Fails if the program has several functions for one of the names, or too many in all. */
bool call_functions_check_program(struct call_functions *functions, const char *path,
                                  struct error *error);

/* The first instruction of a function, as it is loaded. */
struct call_entry {
    uint64_t address;
    const struct mapped_file *file;
    uint64_t file_address;
};

struct call_entries {
    struct call_entry items[MOST_BREAKPOINTS];
    size_t count;
    /* The function that the loader calls when it has mapped libraries, for debuggers; or 0. */
    uint64_t loader_hook;
};

/* By the files that a process has mapped. The program's own function hides those of
 * libraries, and one that a library exports hides other libraries' private ones. */
struct call_entries call_functions_find(struct call_functions *functions,
                                        const struct address_space *space,
                                        const struct mapped_file *program);

#endif
