/* Rust's second scheme, as "v0 Symbol Format" in the rustc book defines it. The hashes that tell
 * crates apart are left out. */
#include <ctype.h>
#include <inttypes.h>

#include "common/base/cursor.h"
#include "tool/symbols/demangle_languages.h"

/* References to earlier parts let a short symbol stand for a huge name. */
enum { DEEPEST = 200, MOST_STEPS = 100000, LONGEST_NAME = 64 * 1024, LONGEST_UNICODE_NAME = 256 };

struct parser {
    struct cursor input;
    struct buffer *output;
    size_t output_limit;
    int depth;
    int steps;
    uint64_t bound_lifetimes;
};

struct identifier {
    const char *text;
    size_t size;
    bool is_punycode;
};

enum production { VALUE_PATH, TYPE_PATH, OPEN_TYPE_PATH, TYPE, CONSTANT };

/* Returns whether it left a list of generic arguments open, as only OPEN_TYPE_PATH may. */
static bool parse(struct parser *parser, enum production production);

static void fail(struct parser *parser)
{
    parser->input.failed = true;
}

static char peek(const struct parser *parser)
{
    return cursor_left(&parser->input) ? (char)*parser->input.next : '\0';
}

static bool take(struct parser *parser, char wanted)
{
    return peek(parser) == wanted && cursor_u8(&parser->input);
}

static void say(struct parser *parser, const char *text)
{
    buffer_add_string(parser->output, text);
}

static uint64_t base62(struct parser *parser)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (take(parser, '_'))
        return 0;
    uint64_t value = 0;
    while (!parser->input.failed && !take(parser, '_')) {
        const char *digit = memchr(digits, cursor_u8(&parser->input), sizeof digits - 1);
        if (digit)
            value = value * 62 + (digit - digits);
        else
            fail(parser);
    }
    return value + 1;
}

static uint64_t optional_base62(struct parser *parser, char tag)
{
    return take(parser, tag) ? base62(parser) + 1 : 0;
}

static struct identifier identifier(struct parser *parser)
{
    struct identifier name = { .is_punycode = take(parser, 'u') };
    if (!isdigit((unsigned char)peek(parser)))
        fail(parser);
    if (!take(parser, '0')) {
        while (isdigit((unsigned char)peek(parser)) && name.size < LONGEST_NAME)
            name.size = name.size * 10 + (cursor_u8(&parser->input) - '0');
    }
    take(parser, '_');
    name.text = (const char *)cursor_bytes(&parser->input, name.size);
    return name.text ? name : (struct identifier){ .text = "" };
}

/* RFC 3492, with its parameters. */
static uint64_t punycode_bias(uint64_t delta, size_t count, bool is_first)
{
    delta /= is_first ? 700 : 2;
    delta += delta / count;
    uint64_t bias = 0;
    for (; delta > 35 * 26 / 2; bias += 36)
        delta /= 35;
    return bias + 36 * delta / (delta + 38);
}

static uint64_t punycode_delta(struct cursor *digits, uint64_t bias)
{
    uint64_t delta = 0;
    for (uint64_t weight = 1, step = 36; weight <= UINT32_MAX; step += 36) {
        uint8_t byte = cursor_u8(digits);
        if (!islower(byte) && !isdigit(byte))
            break;
        uint64_t digit = islower(byte) ? byte - 'a' : byte - '0' + 26;
        uint64_t threshold = step <= bias ? 1 : LESSER(step - bias, 26);
        delta += digit * weight;
        if (digit < threshold)
            return delta;
        weight *= 36 - threshold;
    }
    digits->failed = true;
    return 0;
}

static bool add_punycode(struct buffer *output, struct identifier name)
{
    uint64_t characters[LONGEST_UNICODE_NAME];
    if (name.size > LONGEST_UNICODE_NAME)
        return false;
    const char *separator = memrchr(name.text, '_', name.size);
    size_t count = separator ? (size_t)(separator - name.text) : 0;
    for (size_t i = 0; i < count; i++)
        characters[i] = (uint8_t)name.text[i];
    struct cursor digits = cursor_over(name.text, name.size);
    cursor_seek(&digits, separator ? count + 1 : 0);
    for (uint64_t character = 128, bias = 72, place = 0; cursor_left(&digits); place++) {
        uint64_t delta = punycode_delta(&digits, bias);
        bias = punycode_bias(delta, ++count, place == 0);
        character += (place + delta) / count;
        place = (place + delta) % count;
        memmove(characters + place + 1, characters + place,
                (count - 1 - place) * sizeof *characters);
        characters[place] = character;
    }
    for (size_t i = 0; i < count; i++)
        digits.failed |= !demangle_add_character(output, characters[i]);
    return !digits.failed;
}

static void say_identifier(struct parser *parser, struct identifier name)
{
    if (!name.is_punycode)
        buffer_add(parser->output, name.text, name.size);
    else if (!add_punycode(parser->output, name))
        fail(parser);
}

static void say_lifetime(struct parser *parser, uint64_t index)
{
    uint64_t depth = parser->bound_lifetimes - index;
    if (index == 0)
        say(parser, "'_");
    else if (index > parser->bound_lifetimes)
        fail(parser);
    else if (depth < 26)
        buffer_format(parser->output, "'%c", (char)('a' + depth));
    else
        buffer_format(parser->output, "'_%" PRIu64, depth);
}

static void binder(struct parser *parser)
{
    uint64_t count = optional_base62(parser, 'G');
    if (count > DEEPEST)
        fail(parser);
    for (uint64_t i = 0; i < count && !parser->input.failed; i++) {
        say(parser, i ? ", " : "for<");
        parser->bound_lifetimes++;
        say_lifetime(parser, 1);
    }
    say(parser, count ? "> " : "");
}

/* Items up to an E. Returns their number. */
static size_t list(struct parser *parser, void (*item)(struct parser *), const char *separator)
{
    size_t count = 0;
    for (; !parser->input.failed && !take(parser, 'E'); count++) {
        say(parser, count ? separator : "");
        item(parser);
    }
    return count;
}

static void type_item(struct parser *parser)
{
    parse(parser, TYPE);
}

static void constant_item(struct parser *parser)
{
    parse(parser, CONSTANT);
}

static void generic_argument(struct parser *parser)
{
    if (take(parser, 'L'))
        say_lifetime(parser, base62(parser));
    else
        parse(parser, take(parser, 'K') ? CONSTANT : TYPE);
}

static void tuple(struct parser *parser, void (*item)(struct parser *))
{
    say(parser, "(");
    say(parser, list(parser, item, ", ") == 1 ? ",)" : ")");
}

static void skip_path(struct parser *parser)
{
    size_t size = parser->output->size;
    parse(parser, TYPE_PATH);
    buffer_resize(parser->output, size);
}

static void nested_path(struct parser *parser, enum production production)
{
    char space = (char)cursor_u8(&parser->input);
    parse(parser, production == VALUE_PATH ? VALUE_PATH : TYPE_PATH);
    uint64_t number = optional_base62(parser, 's');
    struct identifier name = identifier(parser);
    if (!isupper((unsigned char)space)) {
        say(parser, name.size ? "::" : "");
        say_identifier(parser, name);
        return;
    }
    say(parser, "::{");
    say(parser, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){ space, '\0' });
    say(parser, name.size ? ":" : "");
    say_identifier(parser, name);
    buffer_format(parser->output, "#%" PRIu64 "}", number);
}

static bool path(struct parser *parser, enum production production)
{
    char tag = (char)cursor_u8(&parser->input);
    if (tag == 'C') {
        optional_base62(parser, 's');
        say_identifier(parser, identifier(parser));
    } else if (tag == 'N') {
        nested_path(parser, production);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
        if (tag != 'Y') {
            optional_base62(parser, 's');
            skip_path(parser);
        }
        say(parser, "<");
        parse(parser, TYPE);
        if (tag != 'M') {
            say(parser, " as ");
            parse(parser, TYPE_PATH);
        }
        say(parser, ">");
    } else if (tag == 'I') {
        parse(parser, production == VALUE_PATH ? VALUE_PATH : TYPE_PATH);
        say(parser, production == VALUE_PATH ? "::<" : "<");
        list(parser, generic_argument, ", ");
        if (production == OPEN_TYPE_PATH)
            return true;
        say(parser, ">");
    } else {
        fail(parser);
    }
    return false;
}

static void function_type(struct parser *parser)
{
    uint64_t outer_lifetimes = parser->bound_lifetimes;
    binder(parser);
    say(parser, take(parser, 'U') ? "unsafe " : "");
    if (take(parser, 'K')) {
        struct identifier abi =
            take(parser, 'C') ? (struct identifier){ "C", 1 } : identifier(parser);
        say(parser, "extern \"");
        for (size_t i = 0; i < abi.size; i++)
            buffer_add_byte(parser->output, abi.text[i] == '_' ? '-' : abi.text[i]);
        say(parser, "\" ");
    }
    say(parser, "fn(");
    list(parser, type_item, ", ");
    say(parser, ")");
    if (!take(parser, 'u')) {
        say(parser, " -> ");
        parse(parser, TYPE);
    }
    parser->bound_lifetimes = outer_lifetimes;
}

static void trait_bound(struct parser *parser)
{
    bool is_open = parse(parser, OPEN_TYPE_PATH);
    for (; take(parser, 'p'); is_open = true) {
        say(parser, is_open ? ", " : "<");
        say_identifier(parser, identifier(parser));
        say(parser, " = ");
        generic_argument(parser);
    }
    say(parser, is_open ? ">" : "");
}

static void trait_object(struct parser *parser)
{
    uint64_t outer_lifetimes = parser->bound_lifetimes;
    say(parser, "dyn ");
    binder(parser);
    list(parser, trait_bound, " + ");
    parser->bound_lifetimes = outer_lifetimes;
    uint64_t lifetime = optional_base62(parser, 'L');
    if (lifetime == 0) {
        fail(parser);
    } else if (lifetime > 1) {
        say(parser, " + ");
        say_lifetime(parser, lifetime - 1);
    }
}

static void reference(struct parser *parser, bool is_mutable)
{
    say(parser, "&");
    uint64_t lifetime = optional_base62(parser, 'L');
    if (lifetime > 1) {
        say_lifetime(parser, lifetime - 1);
        say(parser, " ");
    }
    say(parser, is_mutable ? "mut " : "");
    parse(parser, TYPE);
}

static void type(struct parser *parser)
{
    static const char *const basic_types[26] = {
        "i8",    "bool", "char", "f64", "str",  "f32",  NULL,  "u8", "isize",
        "usize", NULL,   "i32",  "u32", "i128", "u128", "_",   NULL, NULL,
        "i16",   "u16",  "()",   "...", NULL,   "i64",  "u64", "!",
    };
    char tag = peek(parser);
    if (tag >= 'a' && tag <= 'z' && basic_types[tag - 'a'] && take(parser, tag)) {
        say(parser, basic_types[tag - 'a']);
    } else if (take(parser, 'R') || take(parser, 'Q')) {
        reference(parser, tag == 'Q');
    } else if (take(parser, 'P') || take(parser, 'O')) {
        say(parser, tag == 'P' ? "*const " : "*mut ");
        parse(parser, TYPE);
    } else if (take(parser, 'A') || take(parser, 'S')) {
        say(parser, "[");
        parse(parser, TYPE);
        if (tag == 'A') {
            say(parser, "; ");
            parse(parser, CONSTANT);
        }
        say(parser, "]");
    } else if (take(parser, 'T')) {
        tuple(parser, type_item);
    } else if (take(parser, 'F')) {
        function_type(parser);
    } else if (take(parser, 'D')) {
        trait_object(parser);
    } else {
        path(parser, TYPE_PATH);
    }
}

static void scalar_constant(struct parser *parser, char tag)
{
    say(parser, take(parser, 'n') ? "-" : "");
    const char *digits = (const char *)parser->input.next;
    size_t count = parser->input.failed ? 0 : strspn(digits, "0123456789abcdef");
    cursor_bytes(&parser->input, count);
    uint64_t value = count ? strtoull(digits, NULL, 16) : 0;
    if (!take(parser, '_'))
        fail(parser);
    else if (count > 16 || tag == 'e')
        buffer_format(parser->output, "0x%.*s", (int)count, digits);
    else if (tag == 'b')
        say(parser, value ? "true" : "false");
    else if (tag == 'c')
        buffer_format(parser->output, value < 127 && isprint((int)value) ? "'%c'" : "'\\u{%x}'",
                      (unsigned)value);
    else
        buffer_format(parser->output, "%" PRIu64, value);
}

static void constant(struct parser *parser)
{
    char tag = (char)cursor_u8(&parser->input);
    if (tag == 'p') {
        say(parser, "_");
    } else if (tag == 'R' || tag == 'Q') {
        say(parser, tag == 'R' ? "&" : "&mut ");
        parse(parser, CONSTANT);
    } else if (tag == 'A') {
        say(parser, "[");
        list(parser, constant_item, ", ");
        say(parser, "]");
    } else if (tag == 'T') {
        tuple(parser, constant_item);
    } else if (tag && strchr("abcehijlmnostxy", tag)) {
        scalar_constant(parser, tag);
    } else {
        fail(parser);
    }
}

static bool back_reference(struct parser *parser, enum production production)
{
    size_t own_offset = cursor_offset(&parser->input) - 1;
    uint64_t target = base62(parser);
    size_t resume = cursor_offset(&parser->input);
    if (target >= own_offset)
        fail(parser);
    cursor_seek(&parser->input, target);
    bool is_open = parse(parser, production);
    cursor_seek(&parser->input, resume);
    return is_open;
}

static bool parse(struct parser *parser, enum production production)
{
    if (parser->depth >= DEEPEST || parser->steps++ >= MOST_STEPS ||
        parser->output->size > parser->output_limit)
        fail(parser);
    if (parser->input.failed)
        return false;
    bool is_open = false;
    parser->depth++;
    if (take(parser, 'B'))
        is_open = back_reference(parser, production);
    else if (production == TYPE)
        type(parser);
    else if (production == CONSTANT)
        constant(parser);
    else
        is_open = path(parser, production);
    parser->depth--;
    return is_open;
}

bool demangle_rust_v0(const char *symbol, struct buffer *output)
{
    symbol += strlen("_R");
    struct parser parser = {
        .input = cursor_over(symbol, strcspn(symbol, ".$")),
        .output = output,
        .output_limit = output->size + LONGEST_NAME,
    };
    parse(&parser, VALUE_PATH);
    if (cursor_left(&parser.input))
        skip_path(&parser); /* the crate that made this copy */
    return !parser.input.failed && !cursor_left(&parser.input);
}
