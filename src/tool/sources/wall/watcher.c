#include "tool/sources/wall/watcher.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "tool/model/builder.h"
#include "tool/sources/wall/probe.h"
#include "tool/sources/wall/roster.h"
#include "tool/sources/wall/task_files.h"

enum {
    STACK_BYTES = 1 << 20,
    /* Each wakeup locks two pages, of an allowance that the agent needs too. */
    MOST_WAKEUPS = 256,
    /* A program gets them only once it has been watched for this long, and then is seen idle. */
    WAKEUPS_AFTER_NS = 500 * NS_PER_MS,
    LONGEST_SLEEP_NS = 250 * NS_PER_MS,
    /* Without them, the pause grows to this share of the time for which nothing has run. */
    IDLE_SHARE = 8,
    LONGEST_PAUSE_NS = 50 * NS_PER_MS,
};

struct watcher {
    struct roster roster;
    struct recording_settings settings;
    int64_t recording_start_ns;
    pthread_t thread;
    sem_t has_started;
    int stop_event;
    int64_t start_ns;
    int64_t active_ns; /* when anything last ran */
    int64_t next_flush_ns;
    int64_t last_cost_ns; /* of a round */
    bool are_wakeups_refused;
    VECTOR(struct pollfd) waits; /* the stop event, and then the wakeups */
    bool is_glance;
    _Atomic bool is_sampling;
    _Atomic enum glance glance;
    /* For the kernel, which keeps these addresses while the thread lives. */
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

/* Waits are written out just before each window is cut. */
static int64_t next_flush_ns(const struct watcher *watcher, int64_t now_ns)
{
    int64_t window_ns = watcher->settings.window_ns;
    if (!window_ns)
        return INT64_MAX;
    int64_t origin_ns =
        watcher->recording_start_ns - recording_window_lead_ns(&watcher->settings) / 2;
    return origin_ns + ((now_ns - origin_ns) / window_ns + 1) * window_ns;
}

/* Lists what to wait on. False unless each thread is blocked, and would wake the watcher. */
static bool gather_wakeups(struct watcher *watcher, bool is_idle)
{
    const struct watching *watching = watcher->roster.watching;
    bool may_open = is_idle && !watcher->are_wakeups_refused &&
                    watching->thread_count <= MOST_WAKEUPS &&
                    clock_now_ns() - watcher->start_ns > WAKEUPS_AFTER_NS;
    bool has_all = watching->thread_count > 0;
    watcher->waits.count = 1;
    VECTOR_EACH(&watcher->roster.processes, process) {
        VECTOR_EACH(&(*process)->threads, each) {
            struct watched_thread *thread = *each;
            if (may_open && !thread->wakeup.ring && !wakeup_open(&thread->wakeup, thread->tid))
                watcher->are_wakeups_refused |= errno != ESRCH;
            has_all &= thread->ledger.is_blocked && wakeup_is_silent(&thread->wakeup) &&
                       thread->process_cpu_ns == (*process)->cpu_ns;
            if (has_all)
                VECTOR_PUSH(&watcher->waits, (struct pollfd){ thread->wakeup.descriptor, POLLIN });
            else if (!may_open)
                return false;
        }
    }
    return has_all;
}

static int wait_for(struct watcher *watcher, size_t count, int64_t ns)
{
    ns = GREATER(LESSER(ns, watcher->next_flush_ns - clock_now_ns()), 0);
    struct timespec timeout = clock_timespec(ns);
    return ppoll(watcher->waits.items, count, &timeout, NULL);
}

/* After a wakeup the look comes at a random point of a period, as it would have anyway. */
static void pause_after_round(struct watcher *watcher, bool is_idle, int64_t cost_ns)
{
    int64_t period_ns = watcher->settings.period_ns;
    uint64_t round = ++watcher->roster.watching->round;
    int64_t now_ns = clock_now_ns();
    /* The first look at a process reads its files, and one dear round is no reason to look away. */
    int64_t pause_ns = ledger_pause_ns(period_ns, round, LESSER(cost_ns, watcher->last_cost_ns));
    watcher->last_cost_ns = watcher->is_glance ? 0 : cost_ns;
    watcher->active_ns = is_idle ? watcher->active_ns : now_ns;
    if (!gather_wakeups(watcher, is_idle)) {
        int64_t idle_ns = watcher->are_wakeups_refused ? now_ns - watcher->active_ns : 0;
        wait_for(watcher, 1, GREATER(pause_ns, LESSER(idle_ns / IDLE_SHARE, LONGEST_PAUSE_NS)));
    } else if (wait_for(watcher, watcher->waits.count, LONGEST_SLEEP_NS) > 0) {
        int64_t delay_ns = (int64_t)(hash_word(~round) % (uint64_t)period_ns);
        wait_for(watcher, 1, GREATER(now_ns + pause_ns - clock_now_ns(), delay_ns));
    }
}

/* If chiri is killed, the kernel marks the word, and each agent starts a thread of its own. */
static void announce(struct watcher *watcher)
{
    _Atomic uint32_t *word = &watcher->roster.slots->watcher;
    watcher->robust_entry.next = &watcher->robust_head.list;
    watcher->robust_head =
        (struct robust_list_head){ { &watcher->robust_entry },
                                   (long)((uintptr_t)word - (uintptr_t)&watcher->robust_entry) };
    syscall(SYS_set_robust_list, &watcher->robust_head, sizeof watcher->robust_head);
    *word = (uint32_t)gettid();
}

static void *keep_watch(void *state)
{
    struct watcher *watcher = state;
    struct watching *watching = watcher->roster.watching;
    if (watcher->roster.slots)
        announce(watcher);
    sem_post(&watcher->has_started);
    prctl(PR_SET_TIMERSLACK, 1);
    /* Or a crowd of busy threads would keep it from looking in time. Only root may. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
    while (!watcher->waits.items[0].revents && !watching->spools.recording->is_stopped) {
        int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t now_ns = clock_now_ns();
        bool is_thorough = now_ns >= watcher->next_flush_ns;
        bool is_idle = roster_look(&watcher->roster, is_thorough);
        if (is_thorough)
            spools_replace_if_asked(&watching->spools, &watching->tasks);
        watcher->next_flush_ns = next_flush_ns(watcher, now_ns);
        if (watcher->is_glance)
            watcher->glance = roster_glance(&watcher->roster, watcher->is_sampling);
        pause_after_round(watcher, is_idle, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    }
    roster_look(&watcher->roster, false);
    roster_close(&watcher->roster);
    return NULL;
}

/* Signals are the main thread's. The program must not start before the announcement. */
static bool start_thread(struct watcher *watcher)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);
    sem_init(&watcher->has_started, 0, 0);
    errno = pthread_create(&watcher->thread, &attributes, keep_watch, watcher);
    pthread_attr_destroy(&attributes);
    return errno == 0 && TEMP_FAILURE_RETRY(sem_wait(&watcher->has_started)) == 0;
}

static void free_watcher(struct watcher *watcher)
{
    watching_free(watcher->roster.watching);
    if (watcher->stop_event >= 0)
        close(watcher->stop_event);
    VECTOR_FREE(&watcher->waits);
    free(watcher);
}

/* The agent must find it all set when the program starts. */
static bool invite_agents(struct run *run, pid_t program)
{
    const char *choice = getenv("CHIRI_WATCHER");
    struct stat namespace;
    if ((choice && strcmp(choice, "thread") == 0) || !task_may_be_read(program) ||
        stat("/proc/self/ns/pid", &namespace) != 0)
        return false;
    recording_watch_slots(run->recording)->pid_namespace = namespace.st_ino;
    return true;
}

static void begin(struct run *run, const pid_t *pids, size_t count)
{
    bool has_agent = run->plan.settings.source != SOURCE_KERNEL;
    if (run->observer_state) {
        ((struct watcher *)run->observer_state)->is_sampling = true;
        return;
    }
    if (has_agent && !invite_agents(run, pids[0]))
        return;
    struct watcher *watcher = memory_allocate(1, sizeof *watcher);
    watcher->settings = run->settings;
    watcher->recording_start_ns = run->plan.start_ns;
    watcher->start_ns = watcher->active_ns = clock_now_ns();
    watcher->next_flush_ns = next_flush_ns(watcher, watcher->start_ns);
    watcher->is_glance = run->is_glance;
    watcher->stop_event = eventfd(0, EFD_CLOEXEC);
    VECTOR_PUSH(&watcher->waits, (struct pollfd){ watcher->stop_event, POLLIN });
    struct watching *watching =
        watching_create(run->recording, run->folder, watcher->settings.period_ns);
    watching->may_use_perf = watcher->settings.source != SOURCE_TIMER;
    watcher->are_wakeups_refused = !watching->may_use_perf;
    if (has_agent)
        roster_open_for_agents(&watcher->roster, watching);
    else
        roster_open(&watcher->roster, watching, pids, count, run->words != NULL);
    if (watcher->stop_event >= 0 && start_thread(watcher)) {
        run->observer_state = watcher;
        return;
    }
    if (!has_agent)
        builder_note(run->profile, NOTE_WARNING,
                     "chiri could not start the thread that watches for waits (%s), so there are "
                     "none; raise ulimit -u and -n",
                     strerror(errno));
    roster_close(&watcher->roster);
    free_watcher(watcher);
}

static void end(struct run *run)
{
    struct watcher *watcher = run->observer_state;
    if (!watcher)
        return;
    eventfd_write(watcher->stop_event, 1);
    pthread_join(watcher->thread, NULL);
    free_watcher(watcher);
    run->observer_state = NULL;
}

static enum glance glance(const struct run *run)
{
    const struct watcher *watcher = run->observer_state;
    return watcher ? watcher->glance : GLANCE_COMPLETE;
}

const struct run_observer wall_watcher = { begin, end, glance };
