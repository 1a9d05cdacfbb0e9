/* Turns addresses in ELF files into frames of one profile. */
#ifndef TOOL_SYMBOLS_SYMBOLIZER_H
#define TOOL_SYMBOLS_SYMBOLIZER_H

#include "tool/model/profile.h"

/* An ELF file as it was when it ran. */
struct binary_identity {
    const char *path;
    /* Where that path starts, for a process in another mount namespace; or NULL. */
    const char *root;
    const uint8_t *build_id;
    size_t build_id_size;
    /* For a file without a build id; both 0 when unknown. */
    int64_t size;
    int64_t modified_ns;
    /* The file's contents, when it is not on disk, as the vDSO. They are copied. */
    const void *image;
    size_t image_size;
    /* A way to the file that lasts when it is deleted or unmounted; or NULL. */
    const char *held_path;
    bool is_executable; /* the program itself, not a library */
};

struct symbolizer;
struct binary;

/* The profile must outlive the symbolizer. */
struct symbolizer *symbolizer_create(struct profile *profile);
void symbolizer_free(struct symbolizer *symbolizer);

/* The same identity gives the same binary. Nothing is read before the first look-up. A file that
 * is gone or has changed still gives a binary: its frames are unnamed, and the profile gets a
 * warning that says why. */
struct binary *symbolizer_binary(struct symbolizer *symbolizer,
                                 const struct binary_identity *identity);

struct frame_list {
    const frame_id *items;
    size_t count;
};

/* The frames at an address in the ELF file's terms: the function, then those inlined there, from
 * the outside in. There is at least one. Each address is worked out once; the list lives as long
 * as the symbolizer. */
struct frame_list symbolizer_resolve(struct binary *binary, uint64_t address);

/* For formats that store mappings: the address, in the ELF file's terms, of a byte of the file. */
bool symbolizer_address_of_offset(struct binary *binary, uint64_t file_offset, uint64_t *address);

/* The address, in the same terms, of a function or variable, by its name in the symbol table. */
bool symbolizer_address_of_symbol(struct binary *binary, const char *name, uint64_t *address);

#endif
