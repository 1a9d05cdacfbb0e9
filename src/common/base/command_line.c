#include "common/base/command_line.h"

#include <string.h>

#include "common/base/secrets.h"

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
