#include "tool/decode/ruby/gems.h"

#include <ctype.h>
#include <string.h>

#include "tool/model/builder.h"

#define CORE "Ruby core"
#define STANDARD_LIBRARY "Ruby standard library"
#define APPLICATION "application"

enum { GIT_REVISION_DIGITS = 12 };

/* A folder of a path, or its last part. */
struct part {
    const char *text;
    size_t size;
};

static struct part part_at(const char *text)
{
    return (struct part){ text, strcspn(text, "/") };
}

static struct part next_part(struct part part)
{
    return part_at(part.text + part.size + (part.text[part.size] == '/'));
}

static bool part_is(struct part part, const char *name)
{
    return part.size == strlen(name) && memcmp(part.text, name, part.size) == 0;
}

static bool is_version(struct part part)
{
    size_t digits = strspn(part.text, "0123456789");
    return digits > 0 && part.text[digits] == '.' && isdigit((unsigned char)part.text[digits + 1]);
}

/* The NAME of NAME-VERSION, NAME-VERSION-PLATFORM or Bundler's NAME-REVISION; else 0. */
static size_t gem_name_size(struct part folder)
{
    for (size_t size = 1; size + 1 < folder.size; size++) {
        struct part rest = part_at(folder.text + size + 1);
        bool is_revision = rest.size == GIT_REVISION_DIGITS &&
                           strspn(rest.text, "0123456789abcdef") == GIT_REVISION_DIGITS;
        bool is_number = strspn(rest.text, "0123456789") == rest.size;
        if (folder.text[size] == '-' && (is_version(rest) || is_revision || is_number))
            return size;
    }
    return 0;
}

/* What follows the folders for a version and a processor, as in 3.1.0/x86_64-linux/NAME. */
static struct part skip_versions(struct part part)
{
    while (is_version(part) || memmem(part.text, part.size, "-linux", strlen("-linux")))
        part = next_part(part);
    return part;
}

static module_id module_at(struct profile *profile, const char *path, struct part folder,
                           size_t name_size)
{
    size_t path_size = (size_t)(folder.text - path) + folder.size;
    return builder_module(profile,
                          (struct module){ .name = builder_bytes(profile, folder.text, name_size),
                                           .path = builder_bytes(profile, path, path_size) });
}

static module_id module_named(struct profile *profile, const char *name)
{
    return builder_module(profile, (struct module){ .name = builder_string(profile, name) });
}

/* The innermost place wins: a bundle lies inside its application, and gems inside lib/ruby. */
static module_id find_library(struct profile *profile, const char *path)
{
    struct part folder = { 0 };
    size_t name_size = 0;
    bool is_standard = false;
    struct part before = part_at("");
    for (struct part part = part_at(path); *part.text; before = part, part = next_part(part)) {
        struct part next = next_part(part);
        bool is_extension = part_is(part, "extensions") && skip_versions(next).text != next.text;
        if (is_extension)
            next = skip_versions(next);
        if ((part_is(part, "gems") || is_extension) && gem_name_size(next)) {
            folder = next;
            name_size = gem_name_size(folder);
        } else if (part_is(part, "vendor_ruby") || part_is(part, "site_ruby")) {
            folder = skip_versions(next);
            name_size = folder.size = strcspn(folder.text, "./");
        } else if (part_is(part, "ruby") && is_version(next) &&
                   (strncmp(before.text, "lib", strlen("lib")) == 0 ||
                    skip_versions(before).text != before.text)) {
            is_standard = true;
        }
    }
    if (name_size)
        return module_at(profile, path, folder, name_size);
    return is_standard ? module_named(profile, STANDARD_LIBRARY) : 0;
}

module_id gems_module_of_source(struct profile *profile, const char *path)
{
    static const char internal[] = "<internal:";
    bool is_internal = strncmp(path, internal, strlen(internal)) == 0;
    module_id module = find_library(profile, is_internal ? path + strlen(internal) : path);
    return module ? module : module_named(profile, is_internal ? CORE : APPLICATION);
}

module_id gems_module_of_binary(struct profile *profile, const char *path)
{
    return path ? gems_module_of_source(profile, path) : module_named(profile, CORE);
}
