#include "common/jit/observer.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"
#include "common/spool/jitdump.h"

enum {
    PAGE_BYTES = 4096,
    BLOCKS_PER_PAGE = PAGE_BYTES / JIT_BLOCK_BYTES,
    PAGE_WAYS = 4,
    PAGE_SETS = 4096,
    PAGE_COUNT = PAGE_WAYS * PAGE_SETS,
    /* Running code is always checked, and so is code that is new. Other callers take turns. */
    CHECKS_PER_STACK = 4,
    CALLER_RECHECK_NS = 8 * 1000 * 1000,
    /* Of compiled methods, only the last version is shown. */
    METHOD_RECHECK_NS = 250 * 1000 * 1000,
    STACKS_PER_CALLER = 4,
    MAX_STORED_BYTES = 64 << 20,
};

/* What the spool holds of one page. Threads race for it without a lock: at worst, a block is
 * stored twice. */
struct jit_page {
    _Atomic uintptr_t address;
    _Atomic int64_t checked_ns;
    _Atomic uint32_t hashes[BLOCKS_PER_PAGE]; /* 0: not stored */
};

static void write_file(const struct jit_observer *observer, struct spool_writer *writer,
                       enum jit_file_kind kind, const char *path, const struct stat *status)
{
    struct jit_file_record record = {
        .device = status->st_dev,
        .inode = status->st_ino,
        .time_ns = clock_now_ns(),
        .ticks = kind == JIT_FILE_DUMP ? jitdump_read_ticks() : 0,
        .kind = kind,
        .user = observer->user == JIT_OWN_USER ? SYSTEM_CALL(SYS_geteuid) : observer->user,
        .pid = observer->pid,
    };
    writer_add(writer, RECORD_JIT_FILE, &record, sizeof record, path, strlen(path) + 1);
}

void jit_observe_dump(const struct jit_observer *observer, struct spool_writer *writer,
                      const char *path, const struct stat *status)
{
    write_file(observer, writer, JIT_FILE_DUMP, path, status);
}

/* From outside, a sample is seen some time after it was taken, and the map may have grown since. */
static int64_t time_of_growth(const struct jit_observer *observer, const struct stat *status,
                              int64_t sample_ns)
{
    if (observer->user == JIT_OWN_USER)
        return clock_now_ns();
    int64_t age_ns = clock_read_ns(CLOCK_REALTIME) -
                     (status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec);
    int64_t written_ns = clock_now_ns() - GREATER(age_ns, 0);
    return GREATER(sample_ns, written_ns);
}

bool jit_observe_map(struct jit_observer *observer, struct spool_writer *writer, int64_t time_ns)
{
    /* Read first, so that a smaller size is the file's doing and not another thread's. */
    uint64_t known_size = observer->map_size;
    struct stat status = { 0 };
    if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, observer->map_path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    uint64_t size = status.st_size;
    uint64_t known_inode = observer->map_inode;
    bool is_new = known_inode != status.st_ino &&
                  atomic_compare_exchange_strong(&observer->map_inode, &known_inode, status.st_ino);
    if (is_new)
        write_file(observer, writer, JIT_FILE_MAP, observer->map_path, &status);
    else if (size == known_size)
        return false;
    observer->map_rewrites += known_size > 0 && (is_new || size < known_size);
    observer->map_size = size;
    struct jit_map_size_record record = { time_of_growth(observer, &status, time_ns), size,
                                          observer->map_rewrites };
    writer_add(writer, RECORD_JIT_MAP_SIZE, &record, sizeof record, NULL, 0);
    return is_new;
}

static bool prepare_pages(struct jit_observer *observer)
{
    if (observer->pages)
        return true;
    struct jit_page *none = NULL;
    struct jit_page *pages = system_map_zeroes(PAGE_COUNT * sizeof *pages);
    if (pages && !atomic_compare_exchange_strong(&observer->pages, &none, pages))
        system_unmap(pages, PAGE_COUNT * sizeof *pages);
    return observer->pages != NULL;
}

/* Makes room by forgetting the page that was checked longest ago. Ways fill in order and lie far
 * apart, so that one body of code takes one dense stretch of the table. */
static struct jit_page *page_at(struct jit_observer *observer, uintptr_t address)
{
    address = align_down(address, PAGE_BYTES);
    size_t set = address / PAGE_BYTES + hash_word(address >> 24);
    struct jit_page *first = observer->pages + set % PAGE_SETS;
    struct jit_page *oldest = first;
    for (size_t way = 0; way < PAGE_WAYS && oldest->address; way++) {
        struct jit_page *page = first + way * PAGE_SETS;
        if (page->address == address)
            return page;
        if (page->checked_ns < oldest->checked_ns)
            oldest = page;
    }
    for (size_t i = 0; i < BLOCKS_PER_PAGE; i++)
        atomic_store_explicit(&oldest->hashes[i], 0, memory_order_relaxed);
    oldest->checked_ns = 1;
    oldest->address = address;
    return oldest;
}

static _Atomic uint32_t *hash_at(struct jit_page *page, uintptr_t address)
{
    return &page->hashes[address % PAGE_BYTES / JIT_BLOCK_BYTES];
}

/* Each word is mixed by itself, so that the multiplications overlap. */
static uint32_t hash_block(const uint8_t *bytes)
{
    uint64_t hash = 0;
    for (size_t offset = 0; offset < JIT_BLOCK_BYTES; offset += sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes + offset, sizeof word);
        hash += hash_word(word + offset * HASH_GOLDEN_RATIO);
    }
    return (uint32_t)hash | 1;
}

static bool may_store(struct jit_observer *observer, struct spool_writer *writer, size_t size)
{
    uint64_t limit = LESSER(MAX_STORED_BYTES, writer->spool->capacity / 8);
    uint64_t before = atomic_fetch_add(&observer->stored_bytes, size);
    if (before <= limit && before + size > limit)
        writer_note(writer, true,
                    "the generated code was too large or changed too often to keep all of it, so "
                    "annotate --asm may show old code or none; profile a shorter run");
    return before + size <= limit;
}

/* One stack's look at the code. */
struct look {
    struct jit_observer *observer;
    struct spool_writer *writer;
    jit_code_reader *read;
    size_t piece_bytes; /* what is stored at a time: a page or a block */
    int64_t time_ns;
};

/* Stores the part of the piece that has changed. */
static void store_piece(const struct look *look, uintptr_t address, uintptr_t running)
{
    uint8_t bytes[PAGE_BYTES];
    jit_code_reader *read = (address ^ running) < PAGE_BYTES ? look->read : look->observer->read;
    if (!read(look->observer->context, address, bytes, look->piece_bytes))
        return;
    _Atomic uint32_t *hashes = hash_at(page_at(look->observer, address), address);
    size_t first = PAGE_BYTES;
    size_t end = 0;
    for (size_t offset = 0; offset < look->piece_bytes; offset += JIT_BLOCK_BYTES) {
        uint32_t hash = hash_block(bytes + offset);
        if (atomic_exchange(&hashes[offset / JIT_BLOCK_BYTES], hash) != hash) {
            first = LESSER(first, offset);
            end = offset + JIT_BLOCK_BYTES;
        }
    }
    struct jit_bytes_record record = { .time_ns = look->time_ns, .address = address + first };
    if (first < end && may_store(look->observer, look->writer, end - first))
        writer_add(look->writer, RECORD_JIT_BYTES, &record, sizeof record, bytes + first,
                   end - first);
}

/* Where the function ends is not known here, so the nearer neighbour of the piece is stored too. */
static void check(const struct look *look, struct jit_page *page, uintptr_t address)
{
    uint8_t block[JIT_BLOCK_BYTES];
    page->checked_ns = look->time_ns;
    if (!look->read(look->observer->context, align_down(address, sizeof block), block,
                    sizeof block) ||
        *hash_at(page, address) == hash_block(block))
        return;
    uintptr_t first = align_down(address - look->piece_bytes / 2, look->piece_bytes);
    store_piece(look, first, address);
    store_piece(look, first + look->piece_bytes, address);
}

static bool has_room(struct jit_observer *observer)
{
    return observer->stored_bytes <= MAX_STORED_BYTES && prepare_pages(observer);
}

void jit_observe_code(struct jit_observer *observer, struct spool_writer *writer,
                      const struct walk *walk, int64_t time_ns)
{
    if (!has_room(observer))
        return;
    struct look look = { observer, writer, observer->read, PAGE_BYTES, time_ns };
    size_t checks = 0;
    uintptr_t last_page = 0;
    for (size_t i = 0; i < walk->count && checks < CHECKS_PER_STACK; i++) {
        uintptr_t address = frame_payload(walk->frames[i].word);
        if (frame_kind_of(walk->frames[i].word) != FRAME_GENERATED ||
            align_down(address, PAGE_BYTES) == last_page)
            continue;
        last_page = align_down(address, PAGE_BYTES);
        struct jit_page *page = page_at(observer, address);
        bool is_new = checks == 0 && *hash_at(page, address) == 0;
        if (i == 0 || is_new || time_ns - page->checked_ns > CALLER_RECHECK_NS) {
            check(&look, page, address);
            checks++;
        }
    }
}

/* The method that is running, or else now and then the innermost; and now and then one of its
 * callers. Those that cost much are soon seen. */
void jit_observe_methods(struct jit_observer *observer, struct spool_writer *writer,
                         const struct walk *walk, int64_t time_ns, jit_code_reader *read)
{
    if (!has_room(observer))
        return;
    struct look look = { observer, writer, read, JIT_BLOCK_BYTES, time_ns };
    uint64_t chance = hash_word((uint64_t)time_ns);
    const size_t starts[] = { 0, chance / STACKS_PER_CALLER % walk->count };
    size_t turns = chance % STACKS_PER_CALLER == 0
                       ? COUNT_OF(starts)
                       : frame_kind_of(walk->frames[0].word) == FRAME_GENERATED;
    for (size_t turn = 0; turn < turns; turn++) {
        size_t i = starts[turn];
        while (i < walk->count && frame_kind_of(walk->frames[i].word) != FRAME_GENERATED)
            i++;
        if (i == walk->count)
            return;
        uintptr_t address = frame_payload(walk->frames[i].word);
        struct jit_page *page = page_at(observer, address);
        if (i == 0 || *hash_at(page, address) == 0 ||
            time_ns - page->checked_ns > METHOD_RECHECK_NS)
            check(&look, page, address);
    }
}

void jit_observer_release(struct jit_observer *observer)
{
    struct jit_page *pages = atomic_exchange(&observer->pages, NULL);
    if (pages)
        system_unmap(pages, PAGE_COUNT * sizeof *pages);
}
