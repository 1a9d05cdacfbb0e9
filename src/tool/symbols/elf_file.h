/* An open ELF file of 64-bit, little-endian code. What it hands out lives until it is closed. */
#ifndef TOOL_SYMBOLS_ELF_FILE_H
#define TOOL_SYMBOLS_ELF_FILE_H

#include <gelf.h>

#include "common/base/architecture.h"
#include "common/base/cursor.h"

enum { BUILD_ID_LARGEST = 64 };

struct build_id {
    const uint8_t *bytes;
    size_t size; /* 0: there is none */
};

struct elf_file {
    Elf *elf;
    int descriptor; /* -1 for an image */
    char *path;     /* NULL for an image */
    void *image;
    struct cursor contents;
    enum architecture architecture;
    bool is_relocatable;
    struct build_id build_id;
    int64_t modified_ns;
};

struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

/* NULL on failure, with errno set: ENOEXEC when it is not such a file. */
struct elf_file *elf_file_open(const char *path);
/* Copies the image. The debug sections of a relocatable one are relocated, as a JIT expects. */
struct elf_file *elf_file_from_image(const void *image, size_t size);
/* A profile may have more files than a process may have open. The contents stay mapped; only
 * dwarf_begin_elf() needs the descriptor, to learn the file's folder. NULL is allowed in both. */
void elf_file_release_descriptor(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Steps through the sections, starting from a zeroed `section`. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
/* These two find only sections that have contents in this file. */
bool elf_file_section_named(const struct elf_file *file, const char *name,
                            struct elf_section *section);
bool elf_file_section_of_type(const struct elf_file *file, uint32_t type,
                              struct elf_section *section);
bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *section);
/* The section's bytes as they are stored; a failed cursor if they are not in the file. */
struct cursor elf_file_section_bytes(const struct elf_file *file,
                                     const struct elf_section *section);

bool elf_file_segment_of_type(const struct elf_file *file, uint32_t type, GElf_Phdr *segment);
/* The bytes that are loaded from `address` to the end of its segment, or a failed cursor. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);
bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address);

bool build_id_equal(struct build_id left, struct build_id right);
/* In hexadecimal. The caller frees it. */
char *build_id_text(struct build_id id);
/* The reverse. Returns the number of bytes, or 0 when `text` is no build id. */
size_t build_id_parse(const char *text, uint8_t bytes[BUILD_ID_LARGEST]);

#endif
