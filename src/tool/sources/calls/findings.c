#include "tool/sources/calls/findings.h"

#include "tool/model/builder.h"
#include "tool/symbols/debug_names.h"
#include "tool/symbols/demangle.h"
#include "tool/util/file.h"

enum { MOST_CALLERS_NAMED = 3 };

struct inlining {
    const struct named_function *function;
    struct debug_info *debug;
    size_t places;
    struct buffer callers;
    size_t caller_count;
};

/* Returns the size of the name without its parameters. */
static size_t add_name(struct debug_info *debug, Dwarf_Die entry, struct buffer *name)
{
    struct debug_function function = debug_info_describe(debug, entry);
    if (demangle_is_mangled(function.linkage_name))
        return demangle(function.linkage_name, name);
    if (function.name && function.language == LANGUAGE_SCOPED)
        debug_names_qualify(debug, &function, name);
    else
        buffer_add_string(name, function.name ? function.name : "");
    return name->size;
}

static void note_place(void *context, Dwarf_Die call, Dwarf_Die caller)
{
    struct inlining *inlining = context;
    const char *wanted = inlining->function->name;
    struct buffer name = { 0 };
    size_t short_size = add_name(inlining->debug, call, &name);
    if ((strlen(wanted) == short_size || strlen(wanted) == name.size) &&
        strncmp(buffer_string(&name), wanted, strlen(wanted)) == 0) {
        inlining->places++;
        buffer_resize(&name, 0);
        buffer_resize(&name, add_name(inlining->debug, caller, &name));
        if (!strstr(buffer_string(&inlining->callers), buffer_string(&name)) &&
            inlining->caller_count++ < MOST_CALLERS_NAMED)
            buffer_format(&inlining->callers, "%s%s", inlining->callers.size ? ", " : "",
                          name.bytes);
    }
    buffer_free(&name);
}

/* "at 2 places, in main, parse", for the caller to free; or NULL. */
static char *describe_inlining(const struct named_function *function)
{
    struct inlining inlining = { function };
    VECTOR_EACH(&function->binaries, binary) {
        inlining.debug = (*binary)->debug;
        if (inlining.debug)
            debug_info_each_inlined(inlining.debug, function->identifier, note_place, &inlining);
    }
    char *text =
        inlining.places == 0
            ? NULL
            : memory_format("at %zu place%s, in %s%s", inlining.places,
                            inlining.places == 1 ? "" : "s", buffer_string(&inlining.callers),
                            inlining.caller_count > MOST_CALLERS_NAMED ? " and others" : "");
    buffer_free(&inlining.callers);
    return text;
}

#define KEEP_APART "build it with __attribute__((noinline)) or -fno-inline"

void findings_explain_absence(const struct named_function *function, struct buffer *text)
{
    if (function->trouble) {
        buffer_add_string(text, function->trouble);
        return;
    }
    char *places = describe_inlining(function);
    if (places) {
        buffer_format(text, "%s is only inlined, %s, so there is no call to count; " KEEP_APART,
                      function->text, places);
        free(places);
        return;
    }
    buffer_format(text, "no function %s was found in the program or its libraries", function->text);
    VECTOR_EACH(&function->similar, name)
        buffer_format(text, "%s%s", name == function->similar.items ? "; similar names: " : ", ",
                      *name);
    const struct binary *program = function->binaries.count ? function->binaries.items[0] : NULL;
    if (strchr(function->name, '#'))
        buffer_add_string(text, "; for an interpreter's methods, use -m calls");
    else if (program && !program->has_symbol_table)
        buffer_format(text, "; %s is stripped, so its own functions need its debug symbols",
                      file_base_name(program->identity.path));
    else if (function->similar.count == 0)
        buffer_add_string(text, "; give the name as chiri report shows it");
}

static void note_found(const struct named_function *function, struct profile *profile)
{
    char *places = describe_inlining(function);
    if (places)
        builder_note(
            profile, NOTE_WARNING,
            "%s is also inlined %s, and those calls are not seen; to count them, " KEEP_APART,
            function->text, places);
    free(places);
    if (function->trouble)
        builder_note(profile, NOTE_WARNING, "some calls are not counted: %s", function->trouble);
    if (function->is_looping)
        builder_note(profile, NOTE_WARNING,
                     "%s jumps back to its first instruction, and each such jump counts as a call",
                     function->text);
    VECTOR_EACH(&function->binaries, binary) {
        if (!(*binary)->debug)
            builder_note(profile, NOTE_HINT,
                         "%s has no debug information to tell whether %s is also inlined there; "
                         "such calls would not be seen",
                         file_base_name((*binary)->identity.path), function->text);
    }
}

bool findings_report(const struct call_functions *functions, struct profile *profile,
                     struct error *error)
{
    bool has_any = false;
    struct buffer absences = { 0 };
    VECTOR_EACH(&functions->named, function) {
        has_any |= function->was_found;
        if (function->was_found) {
            note_found(function, profile);
            continue;
        }
        buffer_add_string(&absences, absences.size ? "\n" : "");
        size_t start = absences.size;
        findings_explain_absence(function, &absences);
        builder_note(profile, NOTE_WARNING, "%s", absences.bytes + start);
    }
    if (!has_any)
        error_set(error, "%s", buffer_string(&absences));
    buffer_free(&absences);
    return has_any;
}
