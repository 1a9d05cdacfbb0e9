#include "agent/runtime/export.h"

static const void *module_of(void *address)
{
    struct dl_find_object found;
    return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* In glibc 2.35, RTLD_NEXT gives a function's oldest version. But to ask for a version alone would
 * pass over the wrappers of other libraries. */
void export_find_one_next(const struct next_function *function)
{
    void *of_version =
        function->version ? dlvsym(RTLD_NEXT, function->name, function->version) : NULL;
    void *next = export_find_next(function->name);
    *function->address = of_version && module_of(of_version) == module_of(next) ? of_version : next;
}

void export_find_all_next(void)
{
    REGISTRY_EACH(chiri_next_functions, row) {
        export_find_one_next(*row);
    }
}
