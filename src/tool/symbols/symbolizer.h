/* Turns addresses in ELF files into frames of a profile. */
#ifndef TOOL_SYMBOLS_SYMBOLIZER_H
#define TOOL_SYMBOLS_SYMBOLIZER_H

#include "tool/model/profile.h"
#include "tool/symbols/binary_identity.h"

struct symbolizer;
struct binary;

/* The profile must last for as long as it is the symbolizer's and look-ups are made. */
struct symbolizer *symbolizer_create(struct profile *profile);
void symbolizer_free(struct symbolizer *symbolizer);

/* Goes on with another profile. The files that the last one named stay open and indexed. Binaries
 * and frames from before must be asked for again. */
void symbolizer_begin_profile(struct symbolizer *symbolizer, struct profile *profile);

/* The same identity gives the same binary. Nothing is read before the first look-up. A file that
 * is gone or has changed still gives a binary: its frames are unnamed, and the profile gets a
 * warning that says why. */
struct binary *symbolizer_binary(struct symbolizer *symbolizer,
                                 const struct binary_identity *identity);

/* The binary whose functions have this module, or NULL. */
struct binary *symbolizer_binary_of_module(const struct symbolizer *symbolizer, module_id module);

struct frame_list {
    const frame_id *items;
    size_t count;
};

/* The frames at an address in the ELF file's terms: the function, then those inlined there, from
 * the outside in. There is at least one. Each address is worked out once; the list lives until
 * the symbolizer's next profile. */
struct frame_list symbolizer_resolve(struct binary *binary, uint64_t address);
/* What symbolizer_resolve() gives, as a stack whose frames have no address. The binary must be
 * open. */
stack_id symbolizer_code_stack(struct binary *binary, uint64_t address);

/* For formats that store mappings: the address, in the ELF file's terms, of a byte of the file. */
bool symbolizer_address_of_offset(struct binary *binary, uint64_t file_offset, uint64_t *address);

/* The address, in the same terms, of a function or variable, by its name in the symbol table. */
bool symbolizer_address_of_symbol(struct binary *binary, const char *name, uint64_t *address);

#endif
