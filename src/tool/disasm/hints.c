#include "tool/disasm/hints.h"

#include "common/base/system_path.h"
#include "tool/model/builder.h"
#include "tool/symbols/binary.h"
#include "tool/symbols/symbolizer.h"
#include "tool/util/file.h"

#define NOTABLE_SHARE 0.05

struct module_shares {
    double all;
    double unnamed;
};

static void hint(struct profile *profile, const struct binary *binary, struct module_shares shares)
{
    const char *name = file_base_name(binary->identity.path);
    bool is_packaged = system_path_is_packaged(binary->identity.path);
    const char *servers = getenv("DEBUGINFOD_URLS");
    bool is_stripped = shares.unnamed >= NOTABLE_SHARE && !binary->has_symbol_table;
    if (is_stripped && is_packaged)
        builder_note(profile, NOTE_HINT,
                     "%s is stripped, so some of its functions have no names: install its -dbgsym "
                     "or debuginfo package%s",
                     name,
                     servers && *servers ? " (DEBUGINFOD_URLS did not give it)"
                                         : ", or set DEBUGINFOD_URLS");
    else if (is_stripped)
        builder_note(profile, NOTE_HINT,
                     "%s is stripped, so some of its functions have no names: build it with -g, "
                     "and do not strip it",
                     name);
    else if (!binary->debug && !is_packaged)
        builder_note(
            profile, NOTE_HINT,
            "%s has no debug information: build it with -g for lines and inlined functions", name);
    else if (binary->debug && debug_info_lacks_split_unit(binary->debug))
        builder_note(profile, NOTE_HINT,
                     "a .dwo file of %s is missing, so inlined functions are not shown: keep them "
                     "where the compiler wrote them",
                     name);
}

void hints_add(struct profile *profile, const struct symbolizer *symbolizer,
               const struct weight *frames, size_t frame_count)
{
    size_t module_count = profile->modules.count;
    struct module_shares *modules = memory_allocate(module_count, sizeof *modules);
    for (size_t i = 1; i < frame_count; i++) {
        const struct function *function =
            &profile->functions.items[profile->frames.items[i].function];
        modules[function->module].all += frames[i].self;
        modules[function->module].unnamed +=
            function->flags & FUNCTION_UNNAMED ? frames[i].self : 0;
    }
    for (module_id module = 1; module < module_count; module++) {
        const struct binary *binary = modules[module].all >= NOTABLE_SHARE
                                          ? symbolizer_binary_of_module(symbolizer, module)
                                          : NULL;
        /* A file that is gone has its own warning, and nothing can be done about the vDSO. */
        if (binary && binary->file && !binary->identity.image)
            hint(profile, binary, modules[module]);
    }
    free(modules);
}
