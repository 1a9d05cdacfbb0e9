#include "tool/push/pusher.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "tool/formats/load.h"
#include "tool/push/client.h"
#include "tool/push/queue.h"
#include "tool/push/requests.h"
#include "tool/util/file.h"
#include "tool/util/units.h"

#define FIRST_DELAY_NS (NS_PER_SECOND / 4)
#define LONGEST_DELAY_NS (60 * NS_PER_SECOND)
#define BETWEEN_WARNINGS_NS (600 * NS_PER_SECOND)
/* After the last window: how long the server may accept nothing, and how long all may take. */
#define LAST_PATIENCE_NS (3 * NS_PER_SECOND)
#define LAST_TOTAL_NS (10 * NS_PER_SECOND)

/* Half of the server's default rate. */
enum { BYTES_PER_SECOND = 2 << 20 };

struct pusher {
    struct push_options options;
    struct push_client *client;
    struct series_labels labels;
    struct queue queue;
    pthread_t thread;
    bool has_thread;

    /* The thread's. */
    int64_t delay_ns; /* after the last failure; 0 while the server accepts */
    int64_t next_request_ns;
    int64_t next_failure_warning_ns;
    bool has_warned_of_failure;
    int64_t sent_count;
    struct push_answer last_failure;

    pthread_mutex_t lock;
    pthread_cond_t change;
    bool has_news;
    int64_t end_ns;              /* 0 until the last window has come */
    _Atomic int64_t deadline_ns; /* at most end_ns */
    int64_t given_up_count;
    int64_t next_loss_warning_ns;
    struct error last_loss;
};

static const char *windows(int64_t count)
{
    return count == 1 ? "window" : "windows";
}

static void give_up(struct pusher *pusher, const char *reason)
{
    pthread_mutex_lock(&pusher->lock);
    int64_t count = ++pusher->given_up_count;
    error_set(&pusher->last_loss, "%s", reason);
    bool warns = !pusher->end_ns && clock_now_ns() >= pusher->next_loss_warning_ns;
    if (warns)
        pusher->next_loss_warning_ns = clock_now_ns() + BETWEEN_WARNINGS_NS;
    pthread_mutex_unlock(&pusher->lock);
    if (warns)
        pusher->options.warn("gave up pushing a window to %s (%s so far): %s",
                             push_client_name(pusher->client), units_count(count).text, reason);
}

/* Waits until the next request may go. False if there is no time left for it. Once the last window
 * has come, a server that was failing gets one try at once. */
static bool wait_for_turn(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    bool was_ending = pusher->end_ns != 0;
    while (clock_now_ns() < pusher->next_request_ns &&
           pusher->next_request_ns < pusher->deadline_ns) {
        struct timespec turn = clock_timespec(pusher->next_request_ns);
        pthread_cond_clockwait(&pusher->change, &pusher->lock, CLOCK_MONOTONIC, &turn);
        if (pusher->end_ns && !was_ending && pusher->delay_ns &&
            !pusher->last_failure.retry_after_ns)
            pusher->next_request_ns = pusher->delay_ns = 0;
    }
    bool has_time = GREATER(clock_now_ns(), pusher->next_request_ns) < pusher->deadline_ns;
    pthread_mutex_unlock(&pusher->lock);
    return has_time;
}

static void note_success(struct pusher *pusher, const struct push_request *request)
{
    if (pusher->has_warned_of_failure && pusher->options.say)
        pusher->options.say("pushing to %s works again", push_client_name(pusher->client));
    pusher->has_warned_of_failure = false;
    pusher->delay_ns = 0;
    pusher->next_request_ns =
        clock_now_ns() + (int64_t)request->plain_bytes * NS_PER_SECOND / BYTES_PER_SECOND;
    pthread_mutex_lock(&pusher->lock);
    if (pusher->end_ns)
        pusher->deadline_ns = LESSER(pusher->next_request_ns + LAST_PATIENCE_NS, pusher->end_ns);
    pthread_mutex_unlock(&pusher->lock);
}

static void back_off(struct pusher *pusher, const struct push_answer *answer, bool is_last_try)
{
    int64_t now_ns = clock_now_ns();
    pusher->last_failure = *answer;
    pusher->delay_ns = LESSER(GREATER(pusher->delay_ns * 2, FIRST_DELAY_NS), LONGEST_DELAY_NS);
    /* A random part keeps a fleet from coming back all at once. */
    int64_t delay_ns = pusher->delay_ns / 2 + (int64_t)(hash_word(now_ns) % (pusher->delay_ns / 2));
    pusher->next_request_ns =
        now_ns + GREATER(delay_ns, LESSER(answer->retry_after_ns, QUEUE_LONGEST_WAIT_NS));
    if (is_last_try && answer->outcome == PUSH_UNREACHABLE)
        pusher->deadline_ns = 0;
    /* One failure is usual. */
    if (pusher->deadline_ns == INT64_MAX && pusher->delay_ns > FIRST_DELAY_NS &&
        now_ns >= pusher->next_failure_warning_ns) {
        pusher->next_failure_warning_ns = now_ns + BETWEEN_WARNINGS_NS;
        pusher->has_warned_of_failure = true;
        pusher->options.warn("cannot push to %s: %s; windows wait in %s, and are tried again",
                             push_client_name(pusher->client), answer->reason,
                             pusher->queue.folder);
    }
}

static bool is_too_old(const struct queue_entry *entry, struct error *error)
{
    return entry->time_unix_ns < clock_read_ns(CLOCK_REALTIME) - QUEUE_LONGEST_WAIT_NS &&
           !error_set(error, "it waited for an hour, and the server takes nothing older");
}

static bool is_gone(const struct queue_entry *entry, struct error *error)
{
    return access(entry->window_path, F_OK) != 0 &&
           !error_set(error, "it was removed before it could be sent; raise --keep");
}

enum delivery { DELIVERY_DONE, DELIVERY_LOST, DELIVERY_POSTPONED };

/* A request that is refused does not keep the others back. */
static enum delivery send_requests(struct pusher *pusher, struct queue_entry *entry,
                                   const push_request_list *requests, struct error *error)
{
    enum delivery delivery = DELIVERY_DONE;
    while (entry->sent_requests < requests->count) {
        if (!wait_for_turn(pusher))
            return delivery == DELIVERY_LOST ? delivery : DELIVERY_POSTPONED;
        if (is_too_old(entry, error))
            return DELIVERY_LOST;
        const struct push_request *request = &requests->items[entry->sent_requests];
        bool is_last_try = pusher->deadline_ns != INT64_MAX;
        struct push_answer answer =
            push_client_post(pusher->client, &request->body, &pusher->deadline_ns);
        if (answer.outcome == PUSH_BUSY || answer.outcome == PUSH_UNREACHABLE) {
            back_off(pusher, &answer, is_last_try);
            continue;
        }
        if (answer.outcome == PUSH_ACCEPTED) {
            note_success(pusher, request);
        } else {
            error_set(error, "%s", answer.reason);
            delivery = DELIVERY_LOST;
        }
        queue_count_request(entry);
    }
    return delivery;
}

static enum delivery send_window(struct pusher *pusher, struct queue_entry *entry,
                                 struct error *error)
{
    if (is_too_old(entry, error) || is_gone(entry, error))
        return DELIVERY_LOST;
    if (GREATER(clock_now_ns(), pusher->next_request_ns) >= pusher->deadline_ns)
        return DELIVERY_POSTPONED;
    struct profile *window =
        load_file(entry->window_path, &(struct load_options){ .skips_events = true }, error);
    push_request_list requests = { 0 };
    enum delivery delivery = window && push_requests_make(window, &entry->labels, &requests, error)
                                 ? send_requests(pusher, entry, &requests, error)
                                 : DELIVERY_LOST;
    push_requests_free(&requests);
    return delivery;
}

/* Returns how many still wait. */
static int64_t send_queue(struct pusher *pusher)
{
    int64_t waiting_count = 0;
    queue_names names = queue_list(&pusher->queue);
    VECTOR_EACH(&names, name) {
        struct queue_entry entry;
        if (!queue_open(&pusher->queue, *name, &entry))
            continue;
        struct error error;
        enum delivery delivery = send_window(pusher, &entry, &error);
        queue_close(&entry, delivery != DELIVERY_POSTPONED);
        if (delivery == DELIVERY_LOST)
            give_up(pusher, error.message);
        pusher->sent_count += delivery == DELIVERY_DONE;
        waiting_count += delivery == DELIVERY_POSTPONED;
    }
    queue_names_free(&names);
    return waiting_count;
}

static void *send_until_end(void *context)
{
    struct pusher *pusher = context;
    pthread_mutex_lock(&pusher->lock);
    while (!pusher->end_ns) {
        if (!pusher->has_news) {
            pthread_cond_wait(&pusher->change, &pusher->lock);
            continue;
        }
        pusher->has_news = false;
        pthread_mutex_unlock(&pusher->lock);
        send_queue(pusher);
        pthread_mutex_lock(&pusher->lock);
    }
    pthread_mutex_unlock(&pusher->lock);
    return NULL;
}

static void free_pusher(struct pusher *pusher)
{
    if (pusher->client)
        push_client_free(pusher->client);
    buffer_free(&pusher->labels.fields);
    free(pusher);
}

struct pusher *pusher_create(const struct push_options *options, struct error *error)
{
    struct pusher *pusher = memory_allocate(1, sizeof *pusher);
    *pusher = (struct pusher){ .options = *options,
                               .client = push_client_create(options->url, error),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .change = PTHREAD_COND_INITIALIZER,
                               .deadline_ns = INT64_MAX };
    if (!pusher->client ||
        !push_labels_describe(options->service, &options->tags, &pusher->labels, error)) {
        free_pusher(pusher);
        return NULL;
    }
    pusher->queue = (struct queue){ options->folder, push_client_identity(pusher->client) };
    return pusher;
}

/* Not before the first window, by which time the program has been forked. */
static void start_thread(struct pusher *pusher)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pusher->has_thread = pthread_create(&pusher->thread, NULL, send_until_end, pusher) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pusher_add(void *context, const struct profile *window, const char *path)
{
    struct pusher *pusher = context;
    struct error error;
    if (!queue_add(&pusher->queue, file_base_name(path), push_requests_time_ns(window),
                   &pusher->labels, &error))
        give_up(pusher, error.message);
    pthread_mutex_lock(&pusher->lock);
    pusher->has_news = true;
    if (!pusher->has_thread)
        start_thread(pusher);
    pthread_cond_signal(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
}

static void report(const struct pusher *pusher, int64_t waiting_count)
{
    const char *server = push_client_name(pusher->client);
    if (pusher->sent_count && pusher->options.say)
        pusher->options.say("pushed %s %s to %s", units_count(pusher->sent_count).text,
                            windows(pusher->sent_count), server);
    if (pusher->given_up_count)
        pusher->options.warn("gave up pushing %s %s to %s: %s",
                             units_count(pusher->given_up_count).text,
                             windows(pusher->given_up_count), server, pusher->last_loss.message);
    if (waiting_count)
        pusher->options.warn(
            "could not push %s %s to %s: %s; the next run with this folder and URL "
            "sends what is less than an hour old",
            units_count(waiting_count).text, windows(waiting_count), server,
            pusher->delay_ns ? pusher->last_failure.reason : "there was no time left");
}

void pusher_finish(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->end_ns = clock_now_ns() + LAST_TOTAL_NS;
    pusher->deadline_ns = clock_now_ns() + LAST_PATIENCE_NS;
    pthread_cond_signal(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
    if (pusher->has_thread)
        pthread_join(pusher->thread, NULL);
    /* libcurl may write to a connection that the server has closed. */
    signal(SIGPIPE, SIG_IGN);
    report(pusher, pusher->has_thread || pusher->has_news ? send_queue(pusher) : 0);
    queue_tidy(&pusher->queue);
    free_pusher(pusher);
}
