/* Masks what is plainly a secret in a command line, a title or a URL. Async-signal-safe. */
#ifndef COMMON_BASE_SECRETS_H
#define COMMON_BASE_SECRETS_H

#include "common/base/text.h"

#define SECRETS_MASK "***"

/* Appends `line`, whose words may be quoted as for a shell, with SECRETS_MASK for each secret.
 * Masking twice changes nothing more. */
void secrets_mask(struct text *output, const char *line);

#endif
