/* What tells one executable or library from another, and the ways to its contents. */
#ifndef TOOL_SYMBOLS_BINARY_IDENTITY_H
#define TOOL_SYMBOLS_BINARY_IDENTITY_H

#include "common/base/compiler.h"

/* An ELF file as it was when it ran. */
struct binary_identity {
    const char *path;
    /* Where that path starts, for a process in another mount namespace; or NULL. */
    const char *root;
    const uint8_t *build_id;
    size_t build_id_size;
    /* Both 0 when unknown. A file without a build id must match them. */
    int64_t size;
    int64_t modified_ns;
    /* The file's contents, when it is not on disk, as the vDSO. They are copied. */
    const void *image;
    size_t image_size;
    /* A way to the file that lasts when it is deleted or unmounted; or NULL. */
    const char *held_path;
    bool is_executable; /* the program itself, not a library */
};

#endif
