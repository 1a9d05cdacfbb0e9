/* From what the user typed to one function. */
#include <ctype.h>
#include <string.h>

#include "tool/analysis/pattern.h"
#include "tool/disasm/weights.h"
#include "tool/util/escape.h"
#include "tool/util/file.h"
#include "tool/views/annotate.h"

enum { MOST_SUGGESTIONS = 8, LONGEST_COMPARED = 128, LONGEST_SUGGESTION = 200 };

/* The weight of a function that only calls others. */
#define SLIGHT_WEIGHT 1e-12

enum closeness {
    EXACT,
    WITHOUT_PARAMETERS,
    LAST_PART,
    WITHOUT_TEMPLATES,
    IN_TYPES_FILE,
    WITHOUT_TYPE,
    ONE_WORD,
    UNRELATED
};

struct choice {
    function_id function;
    unsigned distance;
    double weight;
};

typedef VECTOR(struct choice) choice_vector;

/* The functions that have samples, with their own shares. */
static choice_vector sampled_functions(const struct profile *profile)
{
    double *own = weights_of_stacks(profile);
    double *weights = memory_allocate(profile->functions.count, sizeof *weights);
    for (stack_id id = profile->stacks.count; id-- > 1;) {
        weights[profile_leaf(profile, id)->function] += own[id];
        if (own[id] > 0)
            own[profile->stacks.items[id].parent] += SLIGHT_WEIGHT;
    }
    VECTOR_EACH(&profile->edges, edge)
        weights[profile->frames.items[edge->caller].function] += SLIGHT_WEIGHT;
    choice_vector choices = { 0 };
    for (function_id id = 1; id < profile->functions.count; id++) {
        if (weights[id] > 0)
            VECTOR_PUSH(&choices, (struct choice){ .function = id, .weight = weights[id] });
    }
    free(weights);
    free(own);
    return choices;
}

/* Whether `wanted` is all of `name`, or what follows a namespace, a class or a package. */
static bool is_last_part(const char *name, size_t length, const char *wanted)
{
    size_t wanted_length = strlen(wanted);
    if (wanted_length > length ||
        strncmp(name + length - wanted_length, wanted, wanted_length) != 0)
        return false;
    size_t start = length - wanted_length;
    return start == 0 || strchr(":#./", name[start - 1]);
}

static size_t length_before_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    if (!close || strpbrk(close, ":#.>"))
        return strlen(name);
    int depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return at - name;
    }
    return strlen(name);
}

static bool matches_without_templates(const char *name, size_t length, const char *wanted)
{
    struct buffer bare = { 0 };
    int depth = 0;
    /* Rust's <Type as Trait>::method goes by Type::method. */
    bool is_in_type = name[0] == '<';
    for (size_t i = is_in_type; i < length; i++) {
        if (is_in_type && depth == 0 && (name[i] == '>' || strncmp(name + i, " as ", 4) == 0)) {
            is_in_type = false;
            depth = 1;
        }
        /* Rust writes a function's arguments after "::". */
        i += depth == 0 && strncmp(name + i, "::<", 3) == 0 ? 2 : 0;
        depth += name[i] == '<';
        if (depth == 0)
            buffer_add_byte(&bare, name[i]);
        depth -= name[i] == '>' && depth > 0;
    }
    bool matches = depth == 0 && is_last_part(buffer_string(&bare), bare.size, wanted);
    buffer_free(&bare);
    return matches;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

/* JITs put a tier before a function's name, and its path after: "JS:*fib /app/main.js:1:13". */
static bool is_word_before_path(const char *name, const char *wanted)
{
    const char *path = name + strcspn(name, "/");
    for (const char *at = name; (at = strstr(at, wanted)) && at < path; at++) {
        if ((at == name || !is_word_character(at[-1])) && !is_word_character(at[strlen(wanted)]))
            return true;
    }
    return false;
}

/* A Crystal method that is only ever inlined has lost its type, and reads "hash.cr:upsert". */
static enum closeness compare_crystal_method(const char *name, const char *wanted)
{
    const char *suffix = strstr(name, ".cr:");
    size_t size = suffix ? strlen(suffix + strlen(".cr:")) : 0;
    if (!size || size + 1 >= strlen(wanted))
        return UNRELATED;
    const char *mark = wanted + strlen(wanted) - size - 1;
    if (!strchr("#.", *mark) || strcmp(mark + 1, suffix + strlen(".cr:")) != 0)
        return UNRELATED;
    const char *type = wanted;
    for (const char *at = wanted; at < mark && *at != '('; at++)
        type = *at == ':' ? at + 1 : type;
    for (; name < suffix && (*name == '_' || *name == tolower((unsigned char)*type)); name++)
        type += *name != '_';
    return name == suffix && !isalpha((unsigned char)*type) ? IN_TYPES_FILE : WITHOUT_TYPE;
}

/* Rust compiles the body of an async function as a closure of it. */
static size_t length_before_body(const char *name)
{
    static const char *const suffixes[] = { "::{{closure}}", "::{closure#0}", "::{async_fn#0}" };
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        if (suffix && strchr("<", suffix[strlen(suffixes[i])]))
            return suffix - name;
    }
    return 0;
}

static enum closeness compare_name(const struct profile *profile, const struct function *function,
                                   const char *wanted)
{
    const char *name = profile_string(profile, function->name);
    if (!*wanted)
        return UNRELATED;
    if (strcmp(name, wanted) == 0 || strcmp(profile_string(profile, function->symbol), wanted) == 0)
        return EXACT;
    size_t length = length_before_parameters(name);
    if (length == strlen(wanted) && strncmp(name, wanted, length) == 0)
        return WITHOUT_PARAMETERS;
    /* A block does not match the name of its enclosing method. */
    if (function->kind == FUNCTION_INTERPRETED && strncmp(name, "block ", strlen("block ")) == 0)
        return UNRELATED;
    if (is_last_part(name, length, wanted) || is_last_part(name, strlen(name), wanted))
        return LAST_PART;
    if (matches_without_templates(name, length, wanted))
        return WITHOUT_TEMPLATES;
    size_t body = length_before_body(name);
    if (body && (is_last_part(name, body, wanted) || matches_without_templates(name, body, wanted)))
        return WITHOUT_TYPE;
    if (strstr(name, ".cr:"))
        return compare_crystal_method(name, wanted);
    return function->kind == FUNCTION_GENERATED && is_word_before_path(name, wanted) ? ONE_WORD
                                                                                     : UNRELATED;
}

static bool path_ends_with(const char *path, const char *end, size_t length)
{
    size_t path_length = strlen(path);
    return length > 0 && length <= path_length &&
           strncmp(path + path_length - length, end, length) == 0 &&
           (length == path_length || path[path_length - length - 1] == '/');
}

/* The prefixes (file or module) that may qualify a name, in the order suggested. */
enum { PLACE_COUNT = 5 };

static const char *place_of(const struct profile *profile, function_id id, size_t which)
{
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    const char *file = profile_string(profile, function->file);
    const char *places[PLACE_COUNT] = { "", file_base_name(file),
                                        profile_string(profile, module->name), file,
                                        profile_string(profile, module->path) };
    return places[which];
}

static enum closeness compare(const struct profile *profile, function_id id, const char *wanted)
{
    const struct function *function = &profile->functions.items[id];
    enum closeness best = compare_name(profile, function, wanted);
    for (const char *colon = wanted; (colon = strchr(colon, ':')); colon++) {
        for (size_t which = 1; which < PLACE_COUNT; which++) {
            enum closeness closeness =
                path_ends_with(place_of(profile, id, which), wanted, colon - wanted)
                    ? compare_name(profile, function, colon + 1)
                    : UNRELATED;
            best = LESSER(best, closeness);
        }
    }
    return best;
}

/* The fewest edits that make `wanted` a part of `name`, whatever their case. */
static unsigned distance_within(const char *name, const char *wanted)
{
    size_t length = strnlen(wanted, LONGEST_COMPARED);
    unsigned column[LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= length; i++)
        column[i] = i;
    unsigned best = length;
    for (size_t at = 0; name[at] && at < 8 * (size_t)LONGEST_COMPARED; at++) {
        unsigned diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            unsigned replaced = diagonal + (tolower((unsigned char)name[at]) !=
                                            tolower((unsigned char)wanted[i - 1]));
            unsigned skipped = LESSER(column[i], column[i - 1]) + 1;
            diagonal = column[i];
            column[i] = LESSER(replaced, skipped);
        }
        best = LESSER(best, column[length]);
    }
    return best;
}

static int nearest_first(const void *left_item, const void *right_item)
{
    const struct choice *left = left_item;
    const struct choice *right = right_item;
    if (left->distance != right->distance)
        return COMPARE(left->distance, right->distance);
    return left->weight != right->weight ? COMPARE(right->weight, left->weight)
                                         : COMPARE(left->function, right->function);
}

/* Appends the shortest text that picks this function, or else the one that narrows the choice most.
 */
static void add_spelling(const struct profile *profile, const choice_vector *all, function_id id,
                         struct buffer *output)
{
    const char *name = profile_string(profile, profile->functions.items[id].name);
    size_t fewest = SIZE_MAX;
    char *best = NULL;
    for (size_t which = 0; which < PLACE_COUNT && fewest > 1; which++) {
        const char *place = place_of(profile, id, which);
        char *spelling = memory_format("%s%s%s", place, *place ? ":" : "", name);
        size_t count = 0;
        VECTOR_EACH(all, other)
            count += compare(profile, other->function, spelling) == EXACT;
        free(count < fewest ? best : spelling);
        best = count < fewest ? spelling : best;
        fewest = LESSER(count, fewest);
    }
    size_t start = output->size;
    escape_plain(output, best);
    if (output->size - start > LONGEST_SUGGESTION) {
        buffer_resize(output, start + LONGEST_SUGGESTION);
        buffer_add_string(output, "...");
    }
    free(best);
}

/* Lists the first `count` of the choices after the message. */
static bool refuse(const struct profile *profile, const choice_vector *choices, size_t count,
                   const char *wanted, const char *complaint, struct error *error)
{
    struct buffer text = { 0 };
    for (size_t i = 0; i < LESSER(count, MOST_SUGGESTIONS); i++) {
        buffer_add_byte(&text, '\n');
        add_spelling(profile, choices, choices->items[i].function, &text);
    }
    if (count > MOST_SUGGESTIONS)
        buffer_format(&text, "\nand %zu more, which chiri report --limit 0 shows",
                      count - MOST_SUGGESTIONS);
    error_set(error, "\"%.*s\" %s%s", LONGEST_SUGGESTION, wanted, complaint, buffer_string(&text));
    buffer_free(&text);
    return false;
}

static size_t count_within(const choice_vector *choices, unsigned distance)
{
    size_t count = 0;
    while (count < choices->count && choices->items[count].distance <= distance)
        count++;
    return count;
}

static bool refuse_unknown(const struct profile *profile, choice_vector *choices,
                           const char *wanted, struct error *error)
{
    unsigned tolerance = strnlen(wanted, LONGEST_COMPARED) * 2 / 5;
    VECTOR_EACH(choices, choice) {
        unsigned distance = distance_within(
            profile_string(profile, profile->functions.items[choice->function].name), wanted);
        choice->distance = LESSER(distance, tolerance + 1);
    }
    VECTOR_SORT(choices, nearest_first);
    size_t near = count_within(choices, tolerance);
    if (near)
        return refuse(profile, choices, near, wanted,
                      "is not a function with samples; the nearest names are:", error);
    return refuse(profile, choices, LESSER(choices->count, MOST_SUGGESTIONS), wanted,
                  choices->count ? "is not a function with samples; the busiest are:"
                                 : "is not in the profile, which has no samples",
                  error);
}

/* For FILE:LINE, or FILE alone, gives the functions with code there the distance EXACT. Returns
 * whether a line was given. */
static bool compare_places(const struct profile *profile, choice_vector *choices,
                           const char *wanted)
{
    const char *colon = strrchr(wanted, ':');
    char *end = NULL;
    unsigned long line = colon ? strtoul(colon + 1, &end, 10) : 0;
    line = line && !*end ? line : 0;
    size_t length = line ? (size_t)(colon - wanted) : strlen(wanted);
    bool *is_there = memory_allocate(profile->functions.count, sizeof *is_there);
    VECTOR_EACH(&profile->frames, frame) {
        is_there[frame->function] |=
            (!line || frame->line == line) &&
            path_ends_with(profile_string(profile, frame->file), wanted, length);
    }
    VECTOR_EACH(choices, choice)
        choice->distance = is_there[choice->function] ? EXACT : UNRELATED;
    free(is_there);
    return line != 0;
}

static size_t count_nearest(choice_vector *choices)
{
    VECTOR_SORT(choices, nearest_first);
    return choices->count && choices->items[0].distance != UNRELATED
               ? count_within(choices, choices->items[0].distance)
               : 0;
}

bool annotate_are_tiers(const struct profile *profile, const struct function *left,
                        const struct function *right)
{
    static const char marks[] = "~^+*";
    if (left->kind != FUNCTION_GENERATED || right->kind != FUNCTION_GENERATED)
        return false;
    const char *one = profile_string(profile, left->name);
    const char *other = profile_string(profile, right->name);
    size_t mark = strcspn(one, ":") + 1;
    return one[mark - 1] && strncmp(one, other, mark) == 0 && one[mark] != other[mark] &&
           strspn(one + mark, marks) && strspn(other + mark, marks) &&
           strcmp(one + mark + 1, other + mark + 1) == 0;
}

/* Two builds of one file, say: no spelling could choose between them. Of a function's tiers, the
 * busiest is the one that is meant. */
static bool are_alike(const struct profile *profile, const choice_vector *choices, size_t count)
{
    const struct function *functions = profile->functions.items;
    function_id first = choices->items[0].function;
    bool alike = true;
    for (size_t i = 1; i < count; i++) {
        function_id other = choices->items[i].function;
        alike &= functions[first].name == functions[other].name ||
                 annotate_are_tiers(profile, &functions[first], &functions[other]);
        for (size_t which = 1; which < PLACE_COUNT; which++)
            alike &= strcmp(place_of(profile, first, which), place_of(profile, other, which)) == 0;
    }
    return alike;
}

/* An async function itself only makes its future. Its body begins on the same line. */
static function_id busier_body(const struct profile *profile, const choice_vector *choices)
{
    const struct choice *best = choices->items;
    const struct function *outer = &profile->functions.items[best->function];
    const char *outer_name = profile_string(profile, outer->name);
    VECTOR_EACH(choices, choice) {
        const struct function *inner = &profile->functions.items[choice->function];
        const char *name = profile_string(profile, inner->name);
        if (choice->weight > best->weight && inner->file == outer->file &&
            inner->first_line == outer->first_line &&
            length_before_body(name) == strlen(outer_name) &&
            strncmp(name, outer_name, strlen(outer_name)) == 0)
            best = choice;
    }
    return best->function;
}

function_id *annotate_find_matches(const struct profile *profile, const char *pattern,
                                   struct error *error)
{
    bool *is_match = pattern_match_functions(profile, pattern, "list", error);
    if (!is_match)
        return NULL;
    choice_vector choices = sampled_functions(profile);
    VECTOR_SORT(&choices, nearest_first);
    function_id *functions = memory_allocate(choices.count + 1, sizeof *functions);
    size_t count = 0;
    VECTOR_EACH(&choices, choice) {
        if (is_match[choice->function])
            functions[count++] = choice->function;
    }
    VECTOR_FREE(&choices);
    free(is_match);
    return functions;
}

bool annotate_find_function(const struct profile *profile, const char *wanted,
                            function_id *function, struct error *error)
{
    choice_vector choices = sampled_functions(profile);
    VECTOR_EACH(&choices, choice)
        choice->distance = compare(profile, choice->function, wanted);
    size_t count = count_nearest(&choices);
    bool is_line = false;
    if (count == 0) {
        is_line = compare_places(profile, &choices, wanted);
        count = count_nearest(&choices);
    }
    /* Of a template's instances, or a method and its blocks, the busiest stands for the line. */
    bool is_found = count > 0 && (is_line || are_alike(profile, &choices, count));
    if (is_found)
        *function = busier_body(profile, &choices);
    else if (count > 0)
        refuse(profile, &choices, count, wanted, "is ambiguous; give one of:", error);
    else
        refuse_unknown(profile, &choices, wanted, error);
    VECTOR_FREE(&choices);
    return is_found;
}
