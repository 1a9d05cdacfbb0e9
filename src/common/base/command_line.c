#include "common/base/command_line.h"

#include <string.h>

#define ELLIPSIS "..."

static struct text start(char bytes[static COMMAND_LINE_BYTES])
{
    return text_over(bytes, COMMAND_LINE_BYTES - strlen(ELLIPSIS));
}

static void end(struct text *text)
{
    text->capacity = COMMAND_LINE_BYTES;
    text_add(text, text->is_cut ? ELLIPSIS : "");
}

static void add_word(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    const char *quote = *word ? "" : "'";
    for (const char *next = word; *next; next++)
        quote = strchr(plain, *next) ? quote : "'";
    text_add(text, text->size ? " " : "");
    text_add(text, quote);
    for (const char *next = word; *next && !text->is_cut; next++)
        text_add(text, *next == '\'' ? "'\\''" : (char[]){ *next, '\0' });
    text_add(text, quote);
}

static void mask(char line[static COMMAND_LINE_BYTES], struct text *unmasked)
{
    end(unmasked);
    struct text masked = text_over(line, COMMAND_LINE_BYTES);
    secrets_mask(&masked, unmasked->bytes);
}

void command_line_from_words(char line[static COMMAND_LINE_BYTES], char *const *words)
{
    char unmasked[COMMAND_LINE_BYTES];
    struct text text = start(unmasked);
    for (; words && *words; words++)
        add_word(&text, *words);
    mask(line, &text);
}

void command_line_from_proc(char line[static COMMAND_LINE_BYTES], const char *bytes, size_t size)
{
    char unmasked[COMMAND_LINE_BYTES];
    struct text text = start(unmasked);
    while (size > 0 && !bytes[size - 1])
        size--;
    /* One word is most likely a title that the program has set. */
    if (strlen(bytes) == size) {
        text_add(&text, bytes);
    } else {
        for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1)
            add_word(&text, word);
    }
    mask(line, &text);
}

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* The rest of the arguments' place is filled with NULs, or with spaces. */
static size_t without_padding(const char *bytes, size_t size)
{
    while (size > 0 && (!bytes[size - 1] || bytes[size - 1] == ' '))
        size--;
    return size;
}

bool command_line_is_title(const char *bytes, size_t size, const char *program)
{
    size_t length = strlen(bytes);
    if (bytes[strcspn(bytes, " /")] == ' ')
        return strcmp(bytes, program) != 0;
    return length > 0 && length >= without_padding(bytes, size) &&
           strcmp(without_folder(bytes), program) != 0;
}

/* How many words a compiler's setting takes, from this one on; or 0. */
static int words_of_setting(const char *word)
{
    if (strcmp(word, "-isystem") == 0)
        return 2;
    if (word[0] != '-' || !word[1] || !strchr("IDLW", word[1]))
        return 0;
    return word[2] ? 1 : word[1] != 'W' ? 2 : 0;
}

void command_line_name_process(char line[static COMMAND_LINE_BYTES], const char *bytes, size_t size,
                               const char *program, struct environment_block environment)
{
    char unmasked[COMMAND_LINE_BYTES];
    struct text text = start(unmasked);
    if (command_line_is_title(bytes, size, program)) {
        text_add(&text, bytes[strcspn(bytes, " /")] == ' ' ? bytes : without_folder(bytes));
        unmasked[text.size = without_padding(unmasked, text.size)] = '\0';
    } else {
        bool is_long = size >= text.capacity;
        int skipped = 0;
        const char *end = bytes + without_padding(bytes, size);
        for (const char *word = without_folder(bytes); word < end && !text.is_cut;
             word += strlen(word) + 1) {
            skipped = skipped > 1 ? skipped - 1 : is_long ? words_of_setting(word) : 0;
            if (!skipped && secrets_holds_variable(word, environment))
                text_add(&text, " " SECRETS_MASK);
            else if (!skipped)
                add_word(&text, word);
        }
    }
    mask(line, &text);
}
