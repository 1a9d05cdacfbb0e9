#include "tool/analysis/file_matching.h"

#include <string.h>

#include "tool/util/file.h"
#include "tool/util/word_map.h"

/* How many others with its base name a file is compared with, at most. */
enum { MOST_CANDIDATES = 512 };

struct file {
    const char *path;
    string_id id;
    uint8_t side;
    bool is_matched;
    uint64_t functions[4]; /* a Bloom filter of their names */
};

struct pair {
    struct file *before;
    struct file *after;
    size_t common_folders; /* at the end of the paths */
    size_t common_functions;
    size_t common_start;
};

typedef VECTOR(struct file) file_vector;

static void add_files(file_vector *files, const struct profile *profile, uint8_t side)
{
    struct word_map places = { 0 };
    VECTOR_RESERVE(files, 1);
    VECTOR_EACH(&profile->frames, frame) {
        const struct function *function = &profile->functions.items[frame->function];
        string_id id = frame->file ? frame->file : function->file;
        if (!id)
            continue;
        uint64_t *place = word_map_at(&places, id);
        if (!*place)
            *place = VECTOR_PUSH(files, (struct file){ profile_string(profile, id), id, side }) + 1;
        const char *name = profile_string(profile, function->name);
        uint64_t hash = hash_bytes(name, strlen(name));
        files->items[*place - 1].functions[hash / 64 % 4] |= UINT64_C(1) << hash % 64;
    }
    word_map_free(&places);
}

/* Paths that end alike come together. */
static int by_ending(const void *left_item, const void *right_item)
{
    const struct file *left = left_item;
    const struct file *right = right_item;
    size_t i = strlen(left->path);
    size_t j = strlen(right->path);
    for (; i > 0 && j > 0; i--, j--) {
        if (left->path[i - 1] != right->path[j - 1])
            return COMPARE(left->path[i - 1], right->path[j - 1]);
    }
    return i != j ? COMPARE(i, j) : COMPARE(left->side, right->side);
}

/* Takes the last component off the first `*length` bytes of `path`, and returns its size. */
static size_t take_component(const char *path, size_t *length, const char **component)
{
    const char *slash = memrchr(path, '/', *length);
    *component = slash ? slash + 1 : path;
    size_t size = path + *length - *component;
    *length = slash ? (size_t)(slash - path) : 0;
    return size;
}

/* False for two files that have no more than a base name in common, such as models/user.rb and
 * views/user.rb. The name of a release's folder has a number in it. */
static bool rate(struct pair *pair)
{
    const char *paths[] = { pair->before->path, pair->after->path };
    size_t lengths[] = { strlen(paths[0]), strlen(paths[1]) };
    const char *parts[2];
    size_t sizes[2];
    for (size_t common = 0;; common++) {
        for (size_t i = 0; i < 2; i++)
            sizes[i] = take_component(paths[i], &lengths[i], &parts[i]);
        if (!sizes[0] || sizes[0] != sizes[1] || memcmp(parts[0], parts[1], sizes[0]) != 0)
            break;
        pair->common_folders = common;
    }
    for (size_t i = 0; i < COUNT_OF(pair->before->functions); i++)
        pair->common_functions +=
            __builtin_popcountll(pair->before->functions[i] & pair->after->functions[i]);
    while (paths[0][pair->common_start] &&
           paths[0][pair->common_start] == paths[1][pair->common_start])
        pair->common_start++;
    return pair->common_folders || pair->common_functions ||
           (strcspn(parts[0], "0123456789") < sizes[0] &&
            strcspn(parts[1], "0123456789") < sizes[1]);
}

static int likeliest_first(const void *left_item, const void *right_item)
{
    const struct pair *left = left_item;
    const struct pair *right = right_item;
    if (left->common_folders != right->common_folders)
        return COMPARE(right->common_folders, left->common_folders);
    if (left->common_functions != right->common_functions)
        return COMPARE(right->common_functions, left->common_functions);
    if (left->common_start != right->common_start)
        return COMPARE(right->common_start, left->common_start);
    return left->before != right->before ? COMPARE(left->before, right->before)
                                         : COMPARE(left->after, right->after);
}

static void match(string_id *matches, struct file *before, struct file *after)
{
    if (before->is_matched || after->is_matched)
        return;
    matches[before->id] = after->id;
    before->is_matched = after->is_matched = true;
}

string_id *file_matching_create(const struct profile *const profiles[2])
{
    file_vector files = { 0 };
    add_files(&files, profiles[0], 0);
    add_files(&files, profiles[1], 1);
    VECTOR_SORT(&files, by_ending);
    string_id *matches = memory_allocate(profiles[0]->strings.count, sizeof *matches);
    for (size_t i = 1; i < files.count; i++) {
        struct file *pair = &files.items[i - 1];
        if (pair[0].side < pair[1].side && strcmp(pair[0].path, pair[1].path) == 0)
            match(matches, &pair[0], &pair[1]);
    }
    VECTOR(struct pair) pairs = { 0 };
    for (size_t i = 0; i < files.count; i++) {
        struct file *file = &files.items[i];
        for (size_t j = i + 1; !file->is_matched && j < LESSER(files.count, i + MOST_CANDIDATES);
             j++) {
            struct file *other = &files.items[j];
            if (other->is_matched || other->side == file->side ||
                strcmp(file_base_name(file->path), file_base_name(other->path)) != 0)
                continue;
            struct pair pair = { file->side ? other : file, file->side ? file : other };
            if (rate(&pair))
                VECTOR_PUSH(&pairs, pair);
        }
    }
    VECTOR_SORT(&pairs, likeliest_first);
    VECTOR_EACH(&pairs, pair)
        match(matches, pair->before, pair->after);
    VECTOR_FREE(&pairs);
    VECTOR_FREE(&files);
    return matches;
}
