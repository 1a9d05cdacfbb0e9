/* Masks what is plainly a secret in a command line, a title or a URL. Async-signal-safe. */
#ifndef COMMON_BASE_SECRETS_H
#define COMMON_BASE_SECRETS_H

#include "common/base/text.h"

#define SECRETS_MASK "***"

/* Appends `line`, whose words may be quoted as for a shell, with SECRETS_MASK for each secret.
 * Masking twice changes nothing more. */
void secrets_mask(struct text *output, const char *line);

/* Variables as the kernel lays them out: NAME=VALUE, each with a NUL after it. */
struct environment_block {
    const char *bytes;
    size_t size;
};

/* Whether `word` holds the value of a variable that is named like a secret, as a word that a shell
 * has made of "$TOKEN" does. */
bool secrets_holds_variable(const char *word, struct environment_block environment);

#endif
