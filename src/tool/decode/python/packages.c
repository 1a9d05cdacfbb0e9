#include "tool/decode/python/packages.h"

#include <string.h>

#include "tool/model/builder.h"
#include "tool/util/text.h"

#define STANDARD_LIBRARY "Python standard library"
#define APPLICATION "application"

/* What follows the innermost site-packages or dist-packages, or NULL. */
static const char *find_package(const char *path)
{
    static const char folder[] = "-packages/";
    const char *package = NULL;
    for (const char *next = path; (next = strstr(next, folder)); next++) {
        const char *start = next - path >= 4 ? next - 4 : next;
        if (strncmp(start, "site", 4) == 0 || strncmp(start, "dist", 4) == 0)
            package = next + strlen(folder);
    }
    return package;
}

/* Of numpy/, numpy.libs/ and six.py alike. */
static string_id name_of_package(struct profile *profile, const char *package)
{
    return builder_bytes(profile, package, strcspn(package, "./-"));
}

module_id packages_module_of_source(struct profile *profile, const char *path)
{
    const char *package = find_package(path);
    struct module module = { 0 };
    if (package) {
        module.name = name_of_package(profile, package);
        module.path =
            builder_bytes(profile, path, (size_t)(package - path) + strcspn(package, "/"));
    } else {
        bool is_standard =
            text_matches_any("<frozen?* */lib*/python3.[0-9]*/* */python3[0-9]*.zip/*", path);
        module.name = builder_string(profile, is_standard ? STANDARD_LIBRARY : APPLICATION);
    }
    return builder_module(profile, module);
}

void packages_name_binaries(struct profile *profile)
{
    VECTOR_EACH(&profile->modules, module) {
        const char *path = profile_string(profile, module->path);
        const char *package = find_package(path);
        if (package)
            module->name = name_of_package(profile, package);
        else if (strstr(path, "/lib-dynload/"))
            module->name = builder_string(profile, STANDARD_LIBRARY);
    }
}
