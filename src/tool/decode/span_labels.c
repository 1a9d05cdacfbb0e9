#include "tool/decode/span_labels.h"

#include <string.h>

#include "common/spool/spans.h"
#include "tool/model/builder.h"
#include "tool/model/spans.h"

labels_id span_labels_of_path(struct profile *profile, string_id path)
{
    labels_id labels = 0;
    for (const char *step = profile_string(profile, path), *end; *step == SPAN_STEP; step = end) {
        const char *key = step + 1;
        if (key[0] == SPAN_LANE && key[1]) {
            labels = builder_labels(profile, labels, builder_string(profile, LABEL_SPAN_LANE),
                                    builder_format(profile, "%d", key[1] - SPAN_LANE_BASE));
            key += 2;
        }
        end = strchrnul(key, SPAN_STEP);
        const char *mark = memchr(key, SPAN_NAME, (size_t)(end - key));
        if (!mark)
            break;
        string_id name = builder_bytes(profile, mark + 1, (size_t)(end - mark - 1));
        if (mark > key)
            labels = builder_labels(profile, labels,
                                    builder_bytes(profile, key, (size_t)(mark - key)), name);
        labels = builder_labels(profile, labels, builder_string(profile, LABEL_SPAN), name);
    }
    return labels;
}

labels_id span_labels_rebase(struct profile *profile, labels_id labels, labels_id from,
                             labels_id to)
{
    VECTOR(struct labels) pairs = { 0 };
    for (; labels && labels != from; labels = profile->labels.items[labels].rest)
        VECTOR_PUSH(&pairs, profile->labels.items[labels]);
    for (size_t i = pairs.count; i-- > 0;)
        to = builder_labels(profile, to, pairs.items[i].key, pairs.items[i].value);
    VECTOR_FREE(&pairs);
    return to;
}
