#include "agent/runtime/lifecycle.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "agent/runtime/adopt.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/stack.h"
#include "agent/runtime/thread.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"

/* What the child of a fork needs of its parent's session, which it finds zeroed. */
static struct session inherited;
static uint32_t last_epoch;
static void (*install_handler)(bool is_recorded);
static bool is_prepared;

struct recording *session_last_recording(void)
{
    return inherited.recording;
}

void session_set_spool(struct spool_header *spool)
{
    inherited.spool = session->spool = spool;
}

static const char *program_name(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash)
        return slash + 1;
    return path ? path : "";
}

static void start_features(bool is_forked)
{
    size_t count = 0;
    for (enum feature_id id = 0; id < FEATURE_COUNT; id++) {
        REGISTRY_EACH(chiri_features, row) {
            if ((*row)->id == id && (*row)->start && (*row)->start(&session->settings, is_forked))
                active_features[count++] = *row;
        }
    }
    active_features[count] = NULL;
}

/* `origin` says only what a fork knows of its parent. */
static int open_session(struct recording *recording, struct spool_origin origin, bool is_new_image)
{
    origin.pid = session->pid = SYSTEM_CALL(SYS_getpid);
    origin.is_from_start = is_new_image;
    origin.program = program_name();
    struct spool_header *spool =
        recording->is_stopped ? NULL : spool_create(recording, session_folder(), &origin);
    if (!spool) {
        int failure = recording->is_stopped ? ECANCELED : recording->lost_image_errno;
        recording_leave(recording);
        return failure;
    }
    session->spool = spool;
    session->spool_generation = recording->spool_generation;
    session->recording = recording;
    session->settings = recording->settings;
    start_features(origin.forked_from != 0);
    inherited = *session;
    session->open_epoch = ++last_epoch;
    session->epoch = last_epoch;
    thread_visit();
    return 0;
}

static void restart_in_child(void)
{
    int saved_errno = errno;
    private_files_reset();
    struct session parent = inherited;
    /* Another thread may have been halfway through writing it. */
    parent.spool = parent.recording ? parent.spool : NULL;
    inherited = (struct session){ 0 };
    *session = (struct session){ .pid = SYSTEM_CALL(SYS_getpid) };
    session_unlock();
    adopt_forget();
    gate_reset(&session_spool_gate);
    modules_reset_in_child();
    REGISTRY_EACH(chiri_features, row) {
        if ((*row)->forget_other_threads)
            (*row)->forget_other_threads();
    }
    /* A signal handler forked while its thread was inside the agent, and will return to there. */
    bool is_interrupted = current_thread && current_thread->is_busy;
    threads_reset_in_child();
    if (parent.spool && is_interrupted) {
        session->spool = parent.spool;
        session->recording = parent.recording;
        parent.recording->lost_images++;
        spool_detach(parent.spool);
    } else if (parent.spool) {
        struct spool_origin origin = { .forked_from = parent.spool->first_number,
                                       .root_pid = parent.spool->root_pid };
        spool_close(parent.spool);
        /* Loaded late, the agent's handler comes after others, which may start threads. */
        private_files_note_alone(session_is_from_start());
        open_session(parent.recording, origin, true);
        private_files_note_alone(false);
    }
    errno = saved_errno;
}

/* What must be in place before the first session, and stays afterwards. */
static bool prepare(bool is_recorded)
{
    if (is_prepared)
        return true;
    struct session *wiped = system_map_zeroes(sizeof *session);
    if (!wiped || !stack_prepare() || !threads_prepare())
        return false;
    SYSTEM_CALL(SYS_madvise, wiped, sizeof *session, MADV_WIPEONFORK);
    wiped->pid = SYSTEM_CALL(SYS_getpid);
    session = wiped;
    modules_prepare(session_is_from_start());
    install_handler(is_recorded);
    pthread_atfork(NULL, NULL, restart_in_child);
    is_prepared = true;
    return true;
}

static int start_locked(const char *folder, bool is_new_image)
{
    if (session->epoch)
        return EALREADY;
    if (!sandbox_allows(SANDBOX_AGENT))
        return EPERM;
    int failure;
    struct recording *recording = recording_join(folder, &failure);
    if (!recording)
        return failure;
    if (is_new_image)
        sandbox_inherit(recording);
    if (!sandbox_allows(SANDBOX_AGENT) || !prepare(is_new_image)) {
        recording_leave(recording);
        return sandbox_allows(SANDBOX_AGENT) ? ENOMEM : EPERM;
    }
    session_set_folder(folder);
    failure = open_session(recording, (struct spool_origin){ 0 }, is_new_image);
    if (!failure && !is_new_image) {
        adopt_other_threads();
        FEATURES_CALL(after_start);
    }
    return failure;
}

int session_start(const char *folder)
{
    session_lock();
    int failure = start_locked(folder, false);
    session_unlock();
    return failure;
}

void session_prepare_fence(void)
{
    SYSTEM_CALL(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/* A thread marks itself busy and then reads the epoch, with no fence between: this supplies it. */
void session_fence_all_threads(void)
{
    session_prepare_fence();
    if (SYSTEM_CALL(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) < 0)
        gate_nap();
}

void session_wait_for_threads(void)
{
    session_fence_all_threads();
    for (struct thread *thread = threads_first(); thread; thread = thread->next) {
        while (thread != current_thread && thread->is_busy)
            gate_nap();
    }
    atomic_thread_fence(memory_order_acquire);
}

struct spool_header *session_stop_keeping_spool(void)
{
    session_lock();
    struct thread *self = thread_enter();
    if (!self) {
        session_unlock();
        return NULL;
    }
    uint32_t epoch = atomic_exchange(&session->epoch, 0);
    session->open_epoch = 0;
    inherited = (struct session){ 0 };
    session_wait_for_threads();
    adopt_cancel();
    for (struct thread *thread = threads_first(); thread; thread = thread->next) {
        if (thread->epoch == epoch)
            thread_part(thread);
    }
    FEATURES_CALL(stop, self);
    struct spool_header *spool = session->spool;
    recording_leave(session->recording);
    self->has_deferred_signal = false;
    thread_leave(self);
    session_unlock();
    return spool;
}

void session_stop(void)
{
    struct spool_header *spool = session_stop_keeping_spool();
    if (spool)
        spool_close(spool);
}

void lifecycle_before_raw_exit(void)
{
    struct thread *thread = current_thread;
    /* A clone may share its creator's thread-local storage. */
    if (!thread || !session->epoch || thread->is_busy || thread->tid != SYSTEM_CALL(SYS_gettid))
        return;
    bool is_last = true;
    for (const struct thread *other = threads_first(); other; other = other->next)
        is_last &= other == thread || !other->is_claimed;
    /* The agent's own thread would keep the process alive. */
    if (is_last && (session->settings.meters & METER_BIT(METER_WALL)))
        session_stop();
    thread_end_now(thread);
}

void lifecycle_load(void (*install)(bool is_recorded))
{
    install_handler = install;
    REGISTRY_EACH(chiri_features, row) {
        if ((*row)->load)
            (*row)->load();
    }
    recorder_set_key(secure_getenv(RECORDER_KEY_VARIABLE));
    const char *folder = secure_getenv(RECORDING_VARIABLE);
    private_files_note_alone(session_is_from_start());
    if (folder)
        start_locked(folder, session_is_from_start());
    else if (session_is_from_start())
        prepare(false);
    private_files_note_alone(false);
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    thread_describe(thread);
    FEATURES_CALL(at_exit, thread);
    thread_leave(thread);
}
