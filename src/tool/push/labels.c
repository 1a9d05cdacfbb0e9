#include "tool/push/labels.h"

#include <string.h>
#include <sys/utsname.h>

#include "tool/formats/protobuf.h"
#include "tool/util/escape.h"
#include "tool/util/text.h"

enum { SERIES_LABEL = 1 };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { MOST_NAME_BYTES = 1024, MOST_VALUE_BYTES = 2048 };

#define LABEL_SERVICE "service_name"
#define LABEL_HOST "hostname"

void push_labels_add(struct series_labels *labels, const char *name, const char *value)
{
    struct buffer pair = { 0 };
    protobuf_add_bytes(&pair, LABEL_NAME, name, strlen(name));
    protobuf_add_bytes(&pair, LABEL_VALUE, value, strlen(value));
    protobuf_add_part(&labels->fields, SERIES_LABEL, &pair);
    labels->count++;
}

static bool is_letter(char character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

void push_labels_fit_name(struct buffer *output, const char *name)
{
    /* Names that begin with two underscores are the server's own. */
    if (!is_letter(name[0]) && !(name[0] == '_' && is_letter(name[1])))
        buffer_add_string(output, "label_");
    for (; *name && output->size < MOST_NAME_BYTES; name++)
        buffer_add_byte(output, is_letter(*name) || text_is_digit(*name) ? *name : '_');
}

void push_labels_fit_value(struct buffer *output, const char *value)
{
    escape_plain(output, value);
    if (output->size <= MOST_VALUE_BYTES)
        return;
    size_t size = MOST_VALUE_BYTES;
    while ((output->bytes[size] & 0xc0) == 0x80)
        size--;
    buffer_resize(output, size);
}

static void add_fitted(struct series_labels *labels, const char *name, const char *value)
{
    struct buffer fitted = { 0 };
    push_labels_fit_value(&fitted, value);
    push_labels_add(labels, name, buffer_string(&fitted));
    buffer_free(&fitted);
}

static size_t count_tags(const push_tag_list *tags, const char *name)
{
    size_t count = 0;
    VECTOR_EACH(tags, tag)
        count += strncmp(*tag, name, strlen(name)) == 0 && (*tag)[strlen(name)] == '=';
    return count;
}

static bool check_tag(const push_tag_list *tags, const char *name, const char *value,
                      struct error *error)
{
    /* The server takes dots, as in k8s.pod.name. */
    struct buffer fitted = { 0 };
    push_labels_fit_name(&fitted, name);
    bool is_name = fitted.size == strlen(name);
    for (size_t i = 0; is_name && i < fitted.size; i++)
        is_name = fitted.bytes[i] == name[i] || name[i] == '.';
    buffer_free(&fitted);
    if (!is_name)
        return error_set_usage(error,
                               "a tag's KEY starts with a letter, and has only letters, digits, _ "
                               "and dots; not \"%s\"",
                               name);
    if (strcmp(name, LABEL_SERVICE) == 0)
        return error_set_usage(error, "set " LABEL_SERVICE " with --service, not with --tag");
    if (count_tags(tags, name) > 1)
        return error_set_usage(error, "the tag %s is given twice", name);
    return strlen(value) <= MOST_VALUE_BYTES ||
           error_set_usage(error,
                           "the value of the tag %s is longer than Pyroscope's limit of %d bytes",
                           name, MOST_VALUE_BYTES);
}

bool push_labels_describe(const char *service, const push_tag_list *tags,
                          struct series_labels *labels, struct error *error)
{
    if (!*service)
        return error_set_usage(error, "--service is empty; give it a name, such as shop");
    if (tags->count > PUSH_MOST_TAGS)
        return error_set_usage(error,
                               "there are %zu tags; at most %d leave room for the program's labels "
                               "within Pyroscope's limit of %d",
                               tags->count, PUSH_MOST_TAGS, PUSH_MOST_LABELS);
    add_fitted(labels, LABEL_SERVICE, service);
    /* Of two profiles with equal labels and times, the server keeps one. */
    struct utsname host;
    if (count_tags(tags, LABEL_HOST) == 0 && uname(&host) == 0)
        add_fitted(labels, LABEL_HOST, host.nodename);
    VECTOR_EACH(tags, tag) {
        const char *equals = strchr(*tag, '=');
        if (!equals)
            return error_set_usage(error, "--tag takes KEY=VALUE, as in region=eu, not \"%s\"",
                                   *tag);
        char *name = memory_format("%.*s", (int)(equals - *tag), *tag);
        bool is_valid = check_tag(tags, name, equals + 1, error);
        if (is_valid && equals[1])
            add_fitted(labels, name, equals + 1);
        free(name);
        if (!is_valid)
            return false;
    }
    return true;
}
