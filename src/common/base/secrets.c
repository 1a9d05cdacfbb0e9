#include "common/base/secrets.h"

#include <string.h>

/* An apostrophe inside single quotes. */
#define INNER_QUOTE "'\\''"

enum { LONGEST_NAME = 64, SHORTEST_KEY = 16 };

struct span {
    const char *start;
    const char *end;
};

/* Short options that take a password, in programs whose names start so. */
static const struct password_option {
    const char *programs;
    const char *options;
    bool is_attached;  /* only as in -pSECRET */
    bool follows_user; /* as in USER:SECRET */
} password_options[] = {
    { "mysql mariadb 7z", "-p", .is_attached = true },
    { "sshpass mongo login", "-p" },
    { "redis-cli redis-benchmark valkey-cli valkey-benchmark", "-a" },
    { "ldap", "-w" },
    { "sqlcmd mosquitto_ ipmitool unzip zip", "-P" },
    { "curl", "-u -U --user --proxy-user", .follows_user = true },
};

struct scanner {
    const char *line;
    struct span quoted; /* the inside of the last word in single quotes */
    bool is_script;     /* that word is a command line of its own, as after sh -c */
    struct span previous_name;
    const struct password_option *program;
};

static bool is_between(char c, char first, char last)
{
    return c >= first && c <= last;
}

static bool is_alphanumeric(char c)
{
    return is_between(c, 'a', 'z') || is_between(c, 'A', 'Z') || is_between(c, '0', '9');
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static const char *skip(const char *text, const char *set)
{
    while (is_one_of(*text, set))
        text++;
    return text;
}

static struct span name_at(const char *start)
{
    const char *end = start;
    while (is_alphanumeric(*end) || is_one_of(*end, "_-."))
        end++;
    return (struct span){ start, end };
}

enum place { AS_WHOLE, AT_START, AT_END };

/* Whether `text` has, in that place, one of the words of `list`. */
static bool has_word(struct span text, enum place place, const char *list)
{
    for (size_t size; *list; list = skip(list + size, " ")) {
        size = strcspn(list, " ");
        if ((place == AS_WHOLE ? size == size_of(text) : size <= size_of(text)) &&
            memcmp(place == AT_END ? text.end - size : text.start, list, size) == 0)
            return true;
    }
    return false;
}

static bool looks_random(struct span value)
{
    bool has_digit = false;
    bool has_letter = false;
    for (const char *next = value.start; next < value.end; next++) {
        if (!is_alphanumeric(*next) && !is_one_of(*next, next == value.start ? "+" : "+/=_-"))
            return false;
        has_digit |= is_between(*next, '0', '9');
        has_letter |= is_between(*next, 'A', 'Z') || is_between(*next, 'a', 'z');
    }
    return has_digit && has_letter && size_of(value) >= SHORTEST_KEY;
}

/* A name in lower case without its separators: --dbPass and DB_PASS are both "dbpass". */
struct folded_name {
    struct span whole;
    struct span last_part;
    struct span first_part;
};

static struct folded_name fold(struct span name, char letters[static LONGEST_NAME])
{
    char *end = letters;
    struct folded_name folded = { { letters }, { letters }, { letters } };
    const char *first = name.end - LESSER(size_of(name), LONGEST_NAME);
    for (const char *next = first; next < name.end; next++) {
        if (!is_alphanumeric(*next))
            continue;
        bool is_upper = is_between(*next, 'A', 'Z');
        if (end > letters &&
            (!is_alphanumeric(next[-1]) || (is_upper && is_between(next[-1], 'a', 'z')))) {
            folded.last_part.start = end;
            folded.first_part.end = folded.first_part.end ? folded.first_part.end : end;
        }
        *end++ = (char)(is_upper ? *next - 'A' + 'a' : *next);
    }
    folded.whole.end = folded.last_part.end = end;
    folded.first_part.end = folded.first_part.end ? folded.first_part.end : end;
    return folded;
}

/* The name's ending counts, so that --password-file and --token-limit stay. */
static bool is_secret(struct span name, struct span value)
{
    char letters[LONGEST_NAME];
    struct folded_name folded = fold(name, letters);
    if (has_word(value, AS_WHOLE, "true false") ||
        has_word(folded.first_part, AS_WHOLE, "no ask prompt skip bos eos pad unk stop"))
        return false;
    if (has_word(folded.whole, AT_END,
                 "password passwd passphrase secret token apikey accesskey secretkey secretkeybase "
                 "masterkey authorization bearer cookie requirepass masterauth storepass keypass "
                 "sshpass dbpass"))
        return true;
    /* These are as often a path or a count: PWD=/srv, --key=server.pem, -pass 2. */
    if (is_one_of(*value.start, "/.~") || size_of(value) <= 2)
        return false;
    if (has_word(folded.last_part, AS_WHOLE, "pass pwd pw passin passout"))
        return true;
    if (has_word(folded.last_part, AS_WHOLE, "auth credential credentials creds") &&
        memchr(value.start, ':', size_of(value)))
        return true;
    return has_word(folded.whole, AT_END, "key auth credential credentials sig signature jwt") &&
           looks_random(value);
}

static const char *closing_quote(const char *text)
{
    for (text += strcspn(text, "'"); starts_with(text, INNER_QUOTE); text += strcspn(text, "'"))
        text += strlen(INNER_QUOTE);
    return text;
}

static bool is_in_quotes(const struct scanner *scanner, const char *place)
{
    return scanner->quoted.end && place <= scanner->quoted.end;
}

static const char *until(const struct scanner *scanner, const char *text, const char *stops)
{
    const char *end = text + strcspn(text, stops);
    return is_in_quotes(scanner, text) ? LESSER(end, scanner->quoted.end) : end;
}

/* The inside of the quotes that open at `text`; or else what comes before any of `stops`. */
static struct span value_at(const struct scanner *scanner, const char *text, const char *stops)
{
    if (starts_with(text, INNER_QUOTE)) {
        text += strlen(INNER_QUOTE);
        return (struct span){ text, text + strcspn(text, "'") };
    }
    if (*text == '\'' && !is_in_quotes(scanner, text))
        return (struct span){ text + 1, closing_quote(text + 1) };
    if (*text != '"' && !starts_with(text, "\\\""))
        return (struct span){ text, until(scanner, text, stops) };
    bool is_escaped = *text == '\\';
    const char *start = text + 1 + is_escaped;
    const char *end = until(scanner, start, "\"");
    while (!is_escaped && *end == '"' && end[-1] == '\\')
        end = until(scanner, end + 1, "\"");
    return (struct span){ start, end - (is_escaped && end > start && end[-1] == '\\') };
}

/* What ends the value of a name, by what the name is part of. */
static const char *stops_after(const struct scanner *scanner, struct span name)
{
    bool is_one_argument = is_in_quotes(scanner, name.start) && !scanner->is_script;
    if (is_one_argument && name.start == scanner->quoted.start)
        return "";
    switch (name.start > scanner->line ? name.start[-1] : ' ') {
    case '?':
    case '&':
        return "& \t\n";
    case ',':
        return ", \t\n";
    case ';':
        return is_one_argument ? ";" : "; \t\n";
    default:
        return " \t\n";
    }
}

/* NAME=VALUE, --NAME VALUE, NAME: VALUE in a header, and NAME: "VALUE" in JSON or code. */
static struct span value_of(const struct scanner *scanner, struct span name)
{
    const char *stops = stops_after(scanner, name);
    if (name.end[0] == '=' && name.end[1] != '>')
        return value_at(scanner, name.end + 1, stops);
    if (*name.start == '-' && name.end[0] == ' ' && !is_one_of(name.end[1], "-|&;<>"))
        return value_at(scanner, name.end + 1, " \t\n");
    bool is_header = !*stops || has_word(scanner->previous_name, AS_WHOLE, "-H --header");
    if (name.end[0] == ':' && name.end[1] != ':' && (is_header || *name.start == '-')) {
        const char *start = skip(name.end + 1, " ");
        struct span scheme = name_at(start);
        if (*scheme.end == ' ' &&
            has_word(scheme, AS_WHOLE, "Basic Bearer Token basic bearer token"))
            start = scheme.end + 1;
        return value_at(scanner, start, *stops ? " \t\n\"'" : stops);
    }
    const char *sign = skip(skip(name.end, "\\\""), " ");
    const char *quote = skip(skip(sign, ":=>"), " ");
    bool is_quoted = is_one_of(*quote, "\\\"") || starts_with(quote, INNER_QUOTE);
    return is_one_of(*sign, ":=") && is_quoted ? value_at(scanner, quote, stops)
                                               : (struct span){ name.end, name.end };
}

static struct span after_colon(struct span value)
{
    const char *colon = memchr(value.start, ':', size_of(value));
    return (struct span){ colon ? colon + 1 : value.end, value.end };
}

/* `start` follows the scheme's slashes. A password may hold a / or an @ that nobody escaped. */
static struct span password_of_url(const struct scanner *scanner, const char *start)
{
    struct span none = { start, start };
    const char *host_end = until(scanner, start, "/?# \t\n");
    const char *at = until(scanner, start, "@ \t\n");
    struct span user = { start, LESSER(at, host_end) };
    struct span password = after_colon(user);
    if (password.start == user.end)
        return *at == '@' && at < host_end && looks_random(user) ? user : none;
    const char *digits_end = skip(password.start, "0123456789");
    bool is_port = digits_end > password.start && !is_alphanumeric(*digits_end);
    if (*start == '[' || (is_port && at >= host_end))
        return none;
    /* The line was cut before the host. */
    if (*at != '@')
        return !*at && has_word((struct span){ start, at }, AT_END, "...")
                   ? (struct span){ password.start, at }
                   : none;
    while (*until(scanner, at + 1, "@/?, \t\n") == '@')
        at = until(scanner, at + 1, "@");
    return (struct span){ password.start, at };
}

static struct span password_of_option(const struct scanner *scanner, struct span name)
{
    const struct password_option *program = scanner->program;
    struct span option = name.start[1] == '-' || size_of(name) < 2
                             ? name
                             : (struct span){ name.start, name.start + 2 };
    bool is_separate = *option.end == ' ';
    if (!program || !has_word(option, AS_WHOLE, program->options) ||
        (is_separate && program->is_attached))
        return (struct span){ name.end, name.end };
    struct span value =
        value_at(scanner, option.end + is_separate, *stops_after(scanner, name) ? " \t\n" : "");
    return program->follows_user ? after_colon(value) : value;
}

/* The secret that `name` is or introduces; empty if there is none. */
static struct span find_secret(const struct scanner *scanner, struct span name)
{
    if (starts_with(name.end, "://"))
        return password_of_url(scanner, name.end + strlen("://"));
    struct span stem = { name.start, name.start + strcspn(name.start, ". \t\n'\"&,;:@") };
    if (has_word(name, AT_START,
                 "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- sk- sk_live_ rk_live_ eyJ") &&
        looks_random(stem))
        return name;
    struct span value = password_of_option(scanner, name);
    if (size_of(value))
        return value;
    value = value_of(scanner, name);
    return size_of(value) && is_secret(name, value) ? value : (struct span){ name.end, name.end };
}

static void remember(struct scanner *scanner, struct span name)
{
    scanner->previous_name = name;
    /* One password is all that sshpass takes: what follows is the command that it runs. */
    if (has_word(name, AS_WHOLE, "ssh scp rsync"))
        scanner->program = NULL;
    for (size_t i = 0; i < COUNT_OF(password_options) && *name.end == ' '; i++) {
        if (has_word(name, AT_START, password_options[i].programs))
            scanner->program = &password_options[i];
    }
}

static void add_span(struct text *output, const char *start, const char *end)
{
    for (; start < end && !output->is_cut; start++)
        text_add(output, (char[]){ *start, '\0' });
}

void secrets_mask(struct text *output, const char *line)
{
    struct scanner scanner = { .line = line, .previous_name = { line, line } };
    const char *copied = line;
    for (const char *next = line; *next;) {
        if (*next == '\'' && !is_in_quotes(&scanner, next) && (next == line || next[-1] == ' ')) {
            scanner.quoted = (struct span){ next + 1, closing_quote(next + 1) };
            scanner.is_script = has_word(scanner.previous_name, AS_WHOLE, "-c -ec -lc -xc -e");
        }
        struct span name = name_at(next);
        if (!size_of(name)) {
            if (is_one_of(*next, ";|&\n") && (scanner.is_script || !is_in_quotes(&scanner, next)))
                scanner.program = NULL;
            next++;
            continue;
        }
        struct span secret = find_secret(&scanner, name);
        remember(&scanner, name);
        next = name.end;
        if (size_of(secret)) {
            add_span(output, copied, secret.start);
            text_add(output, SECRETS_MASK);
            copied = secret.end;
            next = secret.end + (*secret.end == '\'');
        }
    }
    text_add(output, copied);
}

bool secrets_holds_variable(const char *word, struct environment_block environment)
{
    enum { SHORTEST_VALUE = 5 };
    size_t size = strlen(word);
    const char *last = environment.bytes + environment.size;
    for (const char *next = environment.bytes, *end;
         size >= SHORTEST_VALUE && next < last && (end = memchr(next, '\0', (size_t)(last - next)));
         next = end + 1) {
        const char *equals = memchr(next, '=', (size_t)(end - next));
        struct span value = { equals ? equals + 1 : end, end };
        for (size_t at = 0; size_of(value) >= SHORTEST_VALUE && at + size_of(value) <= size; at++) {
            if (memcmp(word + at, value.start, size_of(value)) == 0 &&
                is_secret((struct span){ next, equals }, value))
                return true;
        }
    }
    return false;
}
