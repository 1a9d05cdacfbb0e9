#include "tool/push/credentials.h"

#include <string.h>
#include <sys/stat.h>

#include "tool/util/file.h"
#include "tool/util/text.h"

enum { MOST_SECRET_BYTES = 64 << 10 };

static char *copy_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? memory_copy_string(value) : NULL;
}

/* A line break would start another header. */
static bool check_one_line(const char *value, const char *origin, struct error *error)
{
    return !value || !strpbrk(value, "\r\n") ||
           error_set(error, "%s has more than one line; give it only the value", origin);
}

/* Replaces the value with `text`, without the white space around it. */
static bool set_value(struct secret *secret, const char *text, const char *origin,
                      struct error *error)
{
    char *value = memory_copy_string(text_skip_space(text));
    for (size_t length = strlen(value); length > 0 && text_is_space(value[length - 1]);)
        value[--length] = '\0';
    bool is_valid =
        *value ? check_one_line(value, origin, error) : error_set(error, "%s is empty", origin);
    free(is_valid ? secret->value : value);
    secret->value = is_valid ? value : secret->value;
    return is_valid;
}

static bool read_file(struct secret *secret, struct error *error)
{
    struct buffer contents = { 0 };
    struct buffer storage = { 0 };
    bool is_read = file_read(secret->path, MOST_SECRET_BYTES, &contents, error);
    const char *text = buffer_string(&contents);
    text_decode(&text, &(size_t){ contents.size }, &storage);
    is_read = is_read && set_value(secret, text, secret->path, error);
    buffer_free(&storage);
    buffer_free(&contents);
    return is_read;
}

static bool take_secret(struct secret *secret, const char *name, const char *file_name,
                        struct error *error)
{
    char *value = getenv(name);
    bool is_valid = !value || !*value || secret->value || set_value(secret, value, name, error);
    if (value)
        memset(value, '*', strlen(value));
    unsetenv(name);
    secret->path = secret->value ? NULL : copy_variable(file_name);
    unsetenv(file_name);
    return is_valid &&
           (!secret->path || read_file(secret, error) || error_prefix(error, "%s", file_name));
}

bool credentials_take(struct credentials *credentials, struct error *error)
{
    if (!credentials->user)
        credentials->user = copy_variable("CHIRI_PUSH_USER");
    credentials->tenant = copy_variable("CHIRI_PUSH_TENANT");
    credentials->authorities = copy_variable("CHIRI_PUSH_CA_FILE");
    if (!credentials->authorities)
        credentials->authorities = copy_variable("SSL_CERT_FILE");
    if (!take_secret(&credentials->token, "CHIRI_PUSH_TOKEN", "CHIRI_PUSH_TOKEN_FILE", error) ||
        !take_secret(&credentials->password, "CHIRI_PUSH_PASSWORD", "CHIRI_PUSH_PASSWORD_FILE",
                     error) ||
        !check_one_line(credentials->tenant, "CHIRI_PUSH_TENANT", error))
        return false;
    if (credentials->token.value && credentials->password.value)
        return error_set(error, "both a token and a password are set for --push; leave one out");
    return !credentials->password.value || credentials->user ||
           error_set(error, "a password is set for --push, but no user; set CHIRI_PUSH_USER");
}

/* A pipe, as from <(COMMAND), can be read only once. */
static void refresh(struct secret *secret)
{
    struct stat status;
    if (secret->path && stat(secret->path, &status) == 0 && S_ISREG(status.st_mode))
        read_file(secret, &(struct error){ 0 });
}

void credentials_refresh(struct credentials *credentials)
{
    refresh(&credentials->token);
    refresh(&credentials->password);
}

void credentials_free(struct credentials *credentials)
{
    free(credentials->token.value);
    free(credentials->token.path);
    free(credentials->user);
    free(credentials->password.value);
    free(credentials->password.path);
    free(credentials->tenant);
    free(credentials->authorities);
}
