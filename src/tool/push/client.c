#include "tool/push/client.h"

#ifdef CHIRI_HAS_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <jansson.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "tool/push/credentials.h"
#include "tool/util/text.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 30, MOST_ANSWER_BYTES = 4096 };

#define CURL_FUNCTIONS(X) \
    X(easy_init);         \
    X(easy_setopt);       \
    X(easy_perform);      \
    X(easy_getinfo);      \
    X(easy_cleanup);      \
    X(easy_strerror);     \
    X(slist_append);      \
    X(slist_free_all);    \
    X(url);               \
    X(url_set);           \
    X(url_get);           \
    X(url_cleanup);       \
    X(free)

/* Loaded on demand: linked, libcurl and what it needs would delay every command by milliseconds. */
static struct {
#define DECLARE(name) __typeof__ (&curl_##name)(name)
    CURL_FUNCTIONS(DECLARE);
} curl;

struct push_client {
    CURL *handle;
    char *url;  /* without user and password */
    char *name; /* without the path and query too, which may hold a key */
    struct credentials credentials;
};

static bool load_library(struct error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    bool is_loaded = library != NULL;
#define LOAD(name) is_loaded = is_loaded && (curl.name = dlsym(library, "curl_" #name))
    CURL_FUNCTIONS(LOAD);
    return is_loaded ||
           error_set(error, "--push needs libcurl: %s; install it, as with apt install libcurl4",
                     dlerror());
}

/* The caller frees it. NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    char *copy =
        curl.url_get(url, part, &text, flags) == CURLUE_OK ? memory_copy_string(text) : NULL;
    (curl.free)(text);
    return copy;
}

static void take_url(struct push_client *client, CURLU *url)
{
    client->credentials.user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    client->credentials.password.value = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    curl.url_set(url, CURLUPART_USER, NULL, 0);
    curl.url_set(url, CURLUPART_PASSWORD, NULL, 0);
    char *base = url_part(url, CURLUPART_PATH, 0);
    int length = (int)strlen(base);
    while (length > 0 && base[length - 1] == '/')
        base[--length] = '\0';
    char *path = memory_format("%s%s", base, text_ends_with(base, PUSH_PATH) ? "" : PUSH_PATH);
    curl.url_set(url, CURLUPART_PATH, path, 0);
    client->url = url_part(url, CURLUPART_URL, 0);
    const char *host = strstr(client->url, "//") + 2;
    client->name =
        memory_format("%.*s", (int)(host + strcspn(host, "/") - client->url), client->url);
    free(path);
    free(base);
}

static bool read_url(struct push_client *client, char *text, struct error *error)
{
    CURLU *url = curl.url();
    if (!url)
        memory_exhausted();
    bool is_valid =
        (strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0) &&
        curl.url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    if (is_valid)
        take_url(client, url);
    curl.url_cleanup(url);
    if (!is_valid)
        return error_set_usage(error, "--push takes the URL of a Pyroscope server, such as "
                                      "https://profiles.example.com or http://localhost:4040");
    char *host = strstr(text, "//") + 2;
    char *at = memrchr(host, '@', strcspn(host, "/?#"));
    char *colon = at ? memchr(host, ':', at - host) : NULL;
    if (colon)
        memset(colon + 1, '*', at - colon - 1);
    return true;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *answer)
{
    struct buffer *kept = answer;
    buffer_add(kept, bytes, LESSER(size * count, MOST_ANSWER_BYTES - kept->size));
    return size * count;
}

static int is_overdue(void *deadline_ns, curl_off_t down_total, curl_off_t down,
                      curl_off_t up_total, curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    return clock_now_ns() >= *(_Atomic int64_t *)deadline_ns;
}

/* libcurl's defaults stand: certificates and host names are verified, and no redirect is followed.
 */
static void set_options(struct push_client *client)
{
    CURL *handle = client->handle;
    curl.easy_setopt(handle, CURLOPT_URL, client->url);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "chiri/" CHIRI_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Do not wait for a resolver that hangs. */
    curl.easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (client->credentials.authorities)
        curl.easy_setopt(handle, CURLOPT_CAINFO, client->credentials.authorities);
}

struct push_client *push_client_create(char *url, struct error *error)
{
    struct push_client *client = memory_allocate(1, sizeof *client);
    if (!load_library(error) || !read_url(client, url, error) ||
        !credentials_take(&client->credentials, error)) {
        push_client_free(client);
        return NULL;
    }
    client->handle = curl.easy_init();
    if (!client->handle)
        memory_exhausted();
    set_options(client);
    return client;
}

void push_client_free(struct push_client *client)
{
    if (client->handle)
        curl.easy_cleanup(client->handle);
    credentials_free(&client->credentials);
    free(client->url);
    free(client->name);
    free(client);
}

const char *push_client_name(const struct push_client *client)
{
    return client->name;
}

uint64_t push_client_identity(const struct push_client *client)
{
    const char *tenant = client->credentials.tenant ? client->credentials.tenant : "";
    return hash_combine(hash_bytes(client->url, strlen(client->url)),
                        hash_bytes(tenant, strlen(tenant)));
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
                                     const char *value)
{
    char *line = memory_format("%s%s", start, value);
    headers = curl.slist_append(headers, line);
    free(line);
    return headers;
}

static struct curl_slist *make_headers(const struct credentials *credentials)
{
    struct curl_slist *headers = add_header(NULL, "Content-Type: ", "application/proto");
    headers = add_header(headers, "Content-Encoding: ", "gzip");
    headers = add_header(headers, "Expect:", "");
    if (credentials->tenant)
        headers = add_header(headers, "X-Scope-OrgID: ", credentials->tenant);
    if (credentials->token.value)
        headers = add_header(headers, "Authorization: Bearer ", credentials->token.value);
    return headers;
}

static bool repeats(const char *message, const char *secret)
{
    return secret && strstr(message, secret);
}

/* Only Pyroscope's own explanation is shown: a proxy's page may repeat the request's headers. */
static void explain_status(const struct credentials *credentials, long status,
                           const struct buffer *page, struct text *reason)
{
    json_t *json = json_loadb(buffer_string(page), page->size, 0, NULL);
    const char *message = json_string_value(json_object_get(json, "message"));
    text_add(reason, "HTTP ");
    text_add_number(reason, status, 10);
    if (status == 401 || status == 403) {
        text_add(reason, ": check " CREDENTIALS_VARIABLES);
    } else if (status == 404 || status / 100 == 3) {
        text_add(reason, ": check the URL");
    } else if (message && !strcasestr(message, "basic ") &&
               !repeats(message, credentials->token.value) &&
               !repeats(message, credentials->password.value)) {
        text_add(reason, ": ");
        text_add(reason, message);
    }
    json_decref(json);
}

static struct push_answer judge(struct push_client *client, CURLcode result,
                                const struct buffer *page)
{
    struct push_answer answer = { PUSH_UNREACHABLE };
    struct text reason = text_over(answer.reason, sizeof answer.reason);
    if (result != CURLE_OK) {
        text_add(&reason, result == CURLE_ABORTED_BY_CALLBACK ? "it did not answer in time"
                                                              : curl.easy_strerror(result));
        if (result == CURLE_PEER_FAILED_VERIFICATION)
            text_add(&reason, ": if a private authority signed it, set CHIRI_PUSH_CA_FILE");
        return answer;
    }
    long status = 0;
    curl_off_t seconds = 0;
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
    answer.outcome = status / 100 == 2 ? PUSH_ACCEPTED
                     : status == 408 || status == 429 || (status >= 500 && status != 501)
                         ? PUSH_BUSY
                         : PUSH_REFUSED;
    answer.retry_after_ns = LESSER(GREATER(seconds, 0), INT32_MAX) * NS_PER_SECOND;
    explain_status(&client->credentials, status, page, &reason);
    return answer;
}

struct push_answer push_client_post(struct push_client *client, const struct buffer *body,
                                    _Atomic int64_t *deadline_ns)
{
    CURL *handle = client->handle;
    struct credentials *credentials = &client->credentials;
    credentials_refresh(credentials);
    struct curl_slist *headers = make_headers(credentials);
    struct buffer page = { 0 };
    if (!credentials->token.value) {
        curl.easy_setopt(handle, CURLOPT_USERNAME, credentials->user);
        curl.easy_setopt(handle, CURLOPT_PASSWORD, credentials->password.value);
    }
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body->bytes);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &page);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, (void *)deadline_ns);
    struct push_answer answer = judge(client, curl.easy_perform(handle), &page);
    curl.slist_free_all(headers);
    buffer_free(&page);
    return answer;
}

#else

struct push_client *push_client_create(char *url, struct error *error)
{
    (void)url;
    error_set(error, "this chiri was built without libcurl's headers, so it cannot push; install "
                     "libcurl4-openssl-dev and build it again, or use a precompiled chiri");
    return NULL;
}

void push_client_free(struct push_client *client)
{
    (void)client;
}

const char *push_client_name(const struct push_client *client)
{
    (void)client;
    return "";
}

uint64_t push_client_identity(const struct push_client *client)
{
    (void)client;
    return 0;
}

struct push_answer push_client_post(struct push_client *client, const struct buffer *body,
                                    _Atomic int64_t *deadline_ns)
{
    (void)client, (void)body, (void)deadline_ns;
    return (struct push_answer){ PUSH_REFUSED };
}

#endif
