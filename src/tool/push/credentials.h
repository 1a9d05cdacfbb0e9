/* What the environment says about who is pushing. docs/push.md lists the variables. */
#ifndef TOOL_PUSH_CREDENTIALS_H
#define TOOL_PUSH_CREDENTIALS_H

#include "tool/util/error.h"

#define CREDENTIALS_VARIABLES \
    "CHIRI_PUSH_TOKEN, or CHIRI_PUSH_USER and CHIRI_PUSH_PASSWORD, and CHIRI_PUSH_TENANT"

struct secret {
    char *value;
    char *path; /* of the file that it came from */
};

/* What is not set is NULL. */
struct credentials {
    struct secret token;
    char *user;
    struct secret password;
    char *tenant;
    char *authorities; /* a file of certificates */
};

/* Fills in what is still NULL. The secrets' variables are overwritten and removed. */
bool credentials_take(struct credentials *credentials, struct error *error);
/* Reads the files again, since they may be rotated. One that cannot be read changes nothing. */
void credentials_refresh(struct credentials *credentials);
void credentials_free(struct credentials *credentials);

#endif
