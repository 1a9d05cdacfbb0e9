/* A table whose rows stand in the files that implement them; the linker gathers them. A lower layer
 * can so call the layers above it without including them. Rows come in no particular order.
 *
 *     REGISTRY_DECLARE(modes, struct mode);     once, in a header
 *     REGISTRY_ADD(modes, heap_mode);              beside the row's definition
 *     REGISTRY_EACH(modes, row) { puts((*row)->name); }
 */
#ifndef COMMON_BASE_REGISTRY_H
#define COMMON_BASE_REGISTRY_H

#define REGISTRY_DECLARE(table, type)                                                       \
    extern const type *const __start_##table[] __attribute__((weak, visibility("hidden"))); \
    extern const type *const __stop_##table[] __attribute__((weak, visibility("hidden")))

#define REGISTRY_ADD(table, row)                                        \
    static const __typeof__(**__start_##table) *const table##_has_##row \
        __attribute__((used, section(#table))) = &(row)

#define REGISTRY_EACH(table, row) \
    for (__typeof__ (&__start_##table[0])(row) = __start_##table; (row) < __stop_##table; (row)++)

#endif
