#include "tool/symbols/debug_names.h"

#include <dwarf.h>

enum { MOST_SCOPES = 32, MOST_TYPE_STEPS = 8 };

static const char *name_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, DW_AT_name, &attribute));
}

/* Entries do not know their parents, but children follow their parent and precede its sibling. */
static bool step_toward(Dwarf_Die *entry, const Dwarf_Die *target)
{
    Dwarf_Die next;
    if (dwarf_child(entry, &next) != 0 || next.addr > target->addr)
        return false;
    do
        *entry = next;
    while (entry->addr != target->addr && dwarf_siblingof(entry, &next) == 0 &&
           next.addr <= target->addr);
    return true;
}

static bool is_call_operator(const struct debug_function *function)
{
    return function->name && strncmp(function->name, "operator()", strlen("operator()")) == 0;
}

void debug_names_place_lambda(struct debug_info *info, struct debug_function *function)
{
    Dwarf_Die scope;
    if (function->file || !is_call_operator(function) ||
        !dwarf_diecu(&function->declaration, &scope, NULL, NULL))
        return;
    Dwarf_Die type = scope;
    for (int i = 0; i < MOST_SCOPES && step_toward(&scope, &function->declaration); i++) {
        if (scope.addr == function->declaration.addr) {
            struct debug_function place = debug_info_describe(info, type);
            function->file = place.file;
            function->line = place.line;
            return;
        }
        type = scope;
    }
}

static void add_unnamed_type(Dwarf_Die *type, const struct debug_function *member,
                             struct buffer *output)
{
    int line = (int)member->line;
    if (dwarf_hasattr(type, DW_AT_decl_line))
        dwarf_decl_line(type, &line);
    buffer_format(output, is_call_operator(member) ? "{lambda:%d}::" : "{unnamed type:%d}::", line);
}

static void qualify(struct debug_info *info, const struct debug_function *function,
                    struct buffer *output, int *scopes_left)
{
    size_t start = output->size;
    Dwarf_Die target = function->declaration;
    Dwarf_Die scope;
    bool has_scope = dwarf_diecu(&target, &scope, NULL, NULL);
    while (has_scope && (*scopes_left)-- > 0 && step_toward(&scope, &target) &&
           scope.addr != target.addr) {
        int tag = dwarf_tag(&scope);
        const char *name = name_of(&scope);
        if (tag == DW_TAG_subprogram) {
            struct debug_function outer = debug_info_describe(info, scope);
            buffer_resize(output, start);
            qualify(info, &outer, output, scopes_left);
            buffer_add_string(output, "::");
        } else if (name) {
            buffer_format(output, "%s::", name);
        } else if (tag == DW_TAG_namespace) {
            buffer_add_string(output, "(anonymous namespace)::");
        } else if (tag != DW_TAG_lexical_block) {
            add_unnamed_type(&scope, function, output);
        }
    }
    buffer_add_string(output, function->name ? function->name : "{unnamed}");
}

void debug_names_qualify(struct debug_info *info, const struct debug_function *function,
                         struct buffer *output)
{
    int scopes_left = MOST_SCOPES;
    buffer_reserve(output, 1);
    qualify(info, function, output, &scopes_left);
}

static void add_type_of(struct debug_info *info, Dwarf_Die type, struct buffer *output,
                        int steps_left)
{
    if (steps_left == 0 || !debug_info_follow(info, &type, DW_AT_type)) {
        buffer_add_string(output, "void");
        return;
    }
    const char *name = name_of(&type);
    if (name) {
        buffer_add_string(output, name);
        return;
    }
    add_type_of(info, type, output, steps_left - 1);
    int tag = dwarf_tag(&type);
    buffer_add_string(output, tag == DW_TAG_pointer_type            ? "*"
                              : tag == DW_TAG_reference_type        ? "&"
                              : tag == DW_TAG_rvalue_reference_type ? "&&"
                              : tag == DW_TAG_const_type            ? " const"
                                                                    : "");
}

void debug_names_parameters(struct debug_info *info, const struct debug_function *function,
                            struct buffer *output)
{
    Dwarf_Die entry = function->declaration;
    const char *separator = "";
    buffer_add_byte(output, '(');
    for (int end = dwarf_child(&entry, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        if (dwarf_tag(&entry) != DW_TAG_formal_parameter || dwarf_hasattr(&entry, DW_AT_artificial))
            continue;
        buffer_add_string(output, separator);
        add_type_of(info, entry, output, MOST_TYPE_STEPS);
        separator = ", ";
    }
    buffer_add_byte(output, ')');
}
