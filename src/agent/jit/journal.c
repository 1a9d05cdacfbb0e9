#include "agent/jit/journal.h"

#include <errno.h>
#include <pthread.h>

#include "agent/jit/kept_loads.h"
#include "agent/runtime/names.h"
#include "agent/wall/handover.h"
#include "agent/wall/watcher.h"
#include "common/base/clock.h"

enum { MAX_LINES = 1 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
/* One writer for all threads keeps the records in order. */
static struct spool_writer writer;
/* Under chiri record there is no later session to keep anything for. */
static bool is_only_session;

static void lock_for_fork(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&mutex);
}

static void install_fork_handlers(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

static void lock(void)
{
    pthread_once(&fork_handlers_once, install_fork_handlers);
    pthread_mutex_lock(&mutex);
    session_hold_spool();
}

static void unlock(void)
{
    gate_leave(&session_spool_gate);
    pthread_mutex_unlock(&mutex);
}

/* A child that libc did not see has its parent's writer, but no session. */
static bool has_spool(void)
{
    return writer.spool && writer.spool == session->spool && !session->recording->is_stopped;
}

static size_t text_size(const char *text)
{
    return text ? strnlen(text, NAME_MAX_BYTES) : 0;
}

static char *put_text(char *next, const char *text)
{
    size_t size = text_size(text);
    memcpy(next, text ? text : "", size);
    next[size] = '\0';
    return next + size + 1;
}

static size_t record_size(const struct jit_load *load)
{
    return sizeof load->fixed + load->fixed.line_count * sizeof(struct jit_line_row) +
           text_size(load->name) + text_size(load->file) + text_size(load->module) + 3;
}

/* One row more than was given ends a table whose offsets end their rows. */
static void put_lines(struct jit_line_row *rows, const struct jit_load *load)
{
    size_t count = load->fixed.line_count;
    if (count == 0)
        return;
    memcpy(rows, load->lines, (count - load->do_offsets_end_rows) * sizeof *rows);
    if (!load->do_offsets_end_rows)
        return;
    rows[count - 1].line = 0;
    for (size_t i = count; i-- > 0;)
        rows[i].offset = i > 0 ? rows[i - 1].offset : 0;
}

static void put_record(struct jit_load_record *record, const struct jit_load *load)
{
    struct jit_line_row *rows = (struct jit_line_row *)(record + 1);
    *record = load->fixed;
    put_lines(rows, load);
    char *texts = (char *)(rows + load->fixed.line_count);
    put_text(put_text(put_text(texts, load->name), load->file), load->module);
}

static bool keep(struct jit_load *load, size_t size)
{
    if (jit_key_is_address(load->fixed.key))
        kept_loads_remove(load->fixed.key);
    struct jit_load_record *record = kept_loads_add(load->fixed.key, size);
    if (record) {
        load->fixed.time_ns = record->time_ns;
        put_record(record, load);
    }
    return record != NULL;
}

int journal_load(struct jit_load *load)
{
    if (!load->fixed.address || !load->name || !load->fixed.size ||
        load->fixed.address + load->fixed.size < load->fixed.address)
        return EINVAL;
    load->fixed.line_count = load->lines ? LESSER(load->fixed.line_count, MAX_LINES) : 0;
    load->fixed.line_count += load->fixed.line_count && load->do_offsets_end_rows;
    size_t size = record_size(load);

    lock();
    bool is_kept = is_only_session || keep(load, size);
    struct jit_load_record *record =
        has_spool() ? writer_begin(&writer, RECORD_JIT_LOAD, size) : NULL;
    if (record) {
        load->fixed.time_ns = clock_now_ns();
        put_record(record, load);
        writer_commit(&writer);
    }
    unlock();
    /* The program may block in that code before its next sample. */
    handover_give_up();
    struct thread *thread = handover_slot() ? thread_enter() : NULL;
    if (thread) {
        watcher_start_if_needed(thread);
        thread_leave(thread);
    }
    return is_kept ? 0 : ENOMEM;
}

void journal_move(uint64_t key, uint64_t address)
{
    lock();
    kept_loads_move(key, address);
    if (has_spool()) {
        struct jit_move_record record = { clock_now_ns(), key, address };
        writer_add(&writer, RECORD_JIT_MOVE, &record, sizeof record, NULL, 0);
    }
    unlock();
}

void journal_unload(uint64_t key)
{
    lock();
    kept_loads_remove(key);
    if (has_spool()) {
        struct jit_key_record record = { clock_now_ns(), key };
        writer_add(&writer, RECORD_JIT_UNLOAD, &record, sizeof record, NULL, 0);
    }
    unlock();
}

static void write_kept(const struct jit_load_record *record, size_t size)
{
    writer_add(&writer, RECORD_JIT_LOAD, record, size, NULL, 0);
}

/* A forked child is alone, and may hold the lock already. Its parent's spool has the names. */
void journal_start(bool is_forked)
{
    struct spool_writer fresh = { .spool = session->spool };
    if (is_forked) {
        writer = fresh;
        return;
    }
    pthread_mutex_lock(&mutex);
    writer = fresh;
    is_only_session = session->spool->is_from_start;
    kept_loads_visit(write_kept);
    pthread_mutex_unlock(&mutex);
}

void journal_move_writer(struct spool_move *move)
{
    spool_move_writer(move, &writer);
}

void journal_stop(void)
{
    pthread_mutex_lock(&mutex);
    writer.spool = NULL;
    is_only_session = false;
    pthread_mutex_unlock(&mutex);
}
