/* Counts the words of a made-up text, and has a few things for a profiler to find: a table that is
 * too small, a length that is measured again and again, and a sort. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1500000, VOCABULARY = 40000, BUCKETS = 512, LONGEST_WORD = 24 };

struct entry {
    struct entry *next;
    long count;
    char word[LONGEST_WORD];
};

static struct entry *buckets[BUCKETS];
static struct entry entries[VOCABULARY];
static size_t entry_count;

static size_t hash_word(const char *word)
{
    size_t hash = 0;
    for (size_t i = 0; i < strlen(word); i++)
        hash = hash * 31 + (unsigned char)word[i];
    return hash;
}

__attribute__((noinline)) static struct entry *find_entry(const char *word)
{
    struct entry **bucket = &buckets[hash_word(word) % BUCKETS];
    for (struct entry *entry = *bucket; entry; entry = entry->next) {
        if (strcmp(entry->word, word) == 0)
            return entry;
    }
    struct entry *entry = &entries[entry_count++];
    snprintf(entry->word, sizeof entry->word, "%s", word);
    entry->next = *bucket;
    *bucket = entry;
    return entry;
}

__attribute__((noinline)) static void count_words(void)
{
    uint64_t random = 1;
    for (long i = 0; i < WORDS; i++) {
        random = random * 6364136223846793005U + 1;
        char word[LONGEST_WORD];
        snprintf(word, sizeof word, "word-%u", (unsigned)(random >> 33) % VOCABULARY);
        find_entry(word)->count++;
    }
}

static int by_count(const void *left, const void *right)
{
    return (int)(((const struct entry *)right)->count - ((const struct entry *)left)->count);
}

int main(void)
{
    count_words();
    qsort(entries, entry_count, sizeof *entries, by_count);
    printf("%zu words; the commonest is %s, %ld times\n", entry_count, entries[0].word,
           entries[0].count);
    return 0;
}
