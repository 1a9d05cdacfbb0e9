/* Most frames cost one look-up, of their call site, and no read of Ruby's heap. The others take
 * their method and their line from two more caches. An entry is believed until the collector may
 * have freed its objects; then they are read again, and compared with it. */
#include "common/ruby/methods.h"

#include <stdatomic.h>

#include "common/base/hash.h"
#include "common/ruby/jit_line.h"

enum { METHOD_SLOTS = 7680, INDEX_SETS = 1 << 12, INDEX_WAYS = 4, LINE_SLOTS = 1 << 14 };
enum { SLOT_MASK = 0xffff, SITE_SETS = 1 << 11, SITE_WAYS = 2 };

struct known_method {
    ruby_value iseq;
    ruby_value method;
    uint64_t generation;
    uint64_t fingerprint;
    void *name;
    uintptr_t function_address;
    struct ruby_code_range function;
    uint32_t number;
    uint32_t spool; /* the one that has been told that number */
    bool is_old;
    struct ruby_bytecode bytecode;
};

/* A sequence lock that nobody waits for: `version` is odd while the slot is being written. */
struct method_slot {
    _Atomic uint64_t version;
    struct known_method known;
};

/* A frame's whole name. Its words are written without a lock, and `check` mixes them with the hash
 * of the key, so that parts of different writes match no key. */
struct site {
    _Atomic uint64_t check;
    _Atomic frame_word word;
    _Atomic frame_word function;
    _Atomic uint64_t facts; /* the generation, whether it is old, and the function's size */
};

enum {
    SITE_SIZE_BITS = 20,
    SITE_IS_OLD = 1 << SITE_SIZE_BITS,
    SITE_GENERATION_SHIFT = SITE_SIZE_BITS + 1
};

/* Slots are taken in turn, and found through an index. A short profile then touches few pages, and
 * the first touch of one costs as much as naming a method. */
struct ruby_method_cache {
    struct site sites[SITE_SETS][SITE_WAYS];
    _Atomic uint32_t index[INDEX_SETS][INDEX_WAYS]; /* a tag above a slot's number, or 0 */
    /* The high bits of a key's hash, and its line plus one. */
    _Atomic uint64_t lines[LINE_SLOTS];
    _Atomic uint64_t slots_taken;
    struct method_slot methods[METHOD_SLOTS];
};

_Static_assert(sizeof(struct ruby_method_cache) <= RUBY_METHOD_CACHE_BYTES, "it must fit");
_Static_assert(offsetof(struct ruby_method_cache, slots_taken) == RUBY_METHOD_CACHE_HASHED_BYTES,
               "the tables come first");

struct index_place {
    _Atomic uint32_t *ways;
    uint32_t tag;
};

static inline struct index_place place_of(struct ruby_method_cache *cache, ruby_value iseq,
                                          ruby_value method)
{
    uint64_t hash = hash_combine(iseq, method);
    return (struct index_place){ cache->index[hash % INDEX_SETS],
                                 ((uint32_t)(hash >> 32) | (SLOT_MASK + 1)) &
                                     ~(uint32_t)SLOT_MASK };
}

/* The slot that probably has the key, or NULL. */
static inline struct method_slot *slot_at(struct ruby_method_cache *cache, struct index_place place)
{
    uint32_t found = 0;
    for (int way = 0; way < INDEX_WAYS; way++) {
        uint32_t entry = atomic_load_explicit(&place.ways[way], memory_order_relaxed);
        found = (entry ^ place.tag) <= SLOT_MASK ? entry : found;
    }
    return found ? &cache->methods[found & SLOT_MASK] : NULL;
}

/* Takes the slot that was filled longest ago. A race leaves the index wrong, which costs a miss. */
static struct method_slot *take_slot(struct ruby_method_cache *cache, struct index_place place)
{
    uint64_t taken = cache->slots_taken++;
    uint32_t number = taken % METHOD_SLOTS;
    struct method_slot *slot = &cache->methods[number];
    if (taken >= METHOD_SLOTS) {
        struct index_place old = place_of(cache, slot->known.iseq, slot->known.method);
        for (int way = 0; way < INDEX_WAYS; way++) {
            if (old.ways[way] == (old.tag | number))
                old.ways[way] = 0;
        }
    }
    size_t way = 0;
    while (way < INDEX_WAYS && place.ways[way])
        way++;
    place.ways[way < INDEX_WAYS ? way : taken % INDEX_WAYS] = place.tag | number;
    return slot;
}

static bool is_slot_of(const struct known_method *known, const struct ruby_frame *frame)
{
    return known->iseq == frame->iseq && known->method == frame->method;
}

static bool is_trusted(const struct ruby_reader *reader, const struct known_method *known)
{
    return ruby_moment_trusts(&reader->moment, known->generation, known->is_old);
}

static inline bool recall(const struct ruby_reader *reader, const struct ruby_frame *frame,
                          struct known_method *known)
{
    struct method_slot *slot =
        slot_at(reader->cache, place_of(reader->cache, frame->iseq, frame->method));
    if (!slot)
        return false;
    uint64_t version = atomic_load_explicit(&slot->version, memory_order_acquire);
    *known = slot->known;
    atomic_thread_fence(memory_order_acquire);
    return version % 2 == 0 &&
           atomic_load_explicit(&slot->version, memory_order_relaxed) == version &&
           is_slot_of(known, frame) && known->name;
}

static void remember(const struct ruby_reader *reader, const struct ruby_frame *frame,
                     const struct known_method *known)
{
    struct index_place place = place_of(reader->cache, frame->iseq, frame->method);
    struct method_slot *slot = slot_at(reader->cache, place);
    if (!slot)
        slot = take_slot(reader->cache, place);
    uint64_t version = atomic_load_explicit(&slot->version, memory_order_relaxed);
    if (version % 2 || !atomic_compare_exchange_strong(&slot->version, &version, version + 1))
        return;
    slot->known = *known;
    atomic_store_explicit(&slot->version, version + 2, memory_order_release);
}

/* Apart, so that only a new method takes this much stack. */
__attribute__((noinline)) static void *describe(const struct ruby_reader *reader,
                                                const struct ruby_identity *identity,
                                                frame_word function)
{
    struct ruby_description description;
    /* Even with the GVL, the thread may have been stopped while it changed a table of names. */
    if (!ruby_description_read(reader->target, reader->moment.doubtful, identity, &description))
        return NULL;
    description.function = function;
    return reader->sink->intern(reader->context, &description);
}

/* Words that have never been seen in a frame may come from a torn one. */
static bool find_method(const struct ruby_reader *reader, bool is_top, struct ruby_frame frame,
                        bool is_known, struct known_method *known)
{
    const struct ruby_moment *moment = &reader->moment;
    struct stack_window *live = is_top ? moment->doubtful : moment->live;
    /* What cannot be read is being moved by the collector, and so is still the same method. */
    ruby_value entry;
    if (!ruby_frame_find_entry(is_known ? live : moment->doubtful, frame.method, &entry))
        return is_known;
    if (entry != frame.method) {
        frame.method = entry;
        is_known = recall(reader, &frame, known);
        if (is_known && is_trusted(reader, known))
            return true;
    }
    struct ruby_identity identity;
    if (!ruby_identity_read(reader->target, is_known ? live : moment->doubtful, &frame, &identity))
        return is_known;
    if (!is_known || known->fingerprint != identity.fingerprint) {
        *known = (struct known_method){
            .iseq = frame.iseq,
            .method = frame.method,
            .fingerprint = identity.fingerprint,
            .function_address = identity.function,
            .bytecode = identity.iseq.bytecode,
        };
        if (identity.function)
            known->function = reader->sink->find_function(reader->context, identity.function);
        known->name = describe(reader, &identity, known->function.start);
        if (!known->name)
            return false;
    }
    known->generation = moment->generation;
    /* A frame that is half pushed may show objects that are about to be swept. */
    known->is_old = identity.is_old && !(is_top && moment->phase == RUBY_GC_SWEEPING);
    remember(reader, &frame, known);
    return true;
}

static bool publish(const struct ruby_reader *reader, struct known_method *known)
{
    known->number = reader->sink->publish(reader->context, known->name, known->function_address);
    if (!known->number)
        return false;
    known->spool = reader->spool;
    remember(reader, &(struct ruby_frame){ known->iseq, known->method }, known);
    return true;
}

/* `address` is in the method's bytecode, or with `jit` in its machine code. */
static uint32_t find_line(const struct ruby_reader *reader, struct stack_window *memory,
                          const struct known_method *known, uintptr_t address,
                          const struct ruby_jit_place *jit)
{
    const uint64_t line_mask = RUBY_MAX_LINE;
    uint64_t hash = hash_combine(known->fingerprint, address * 2 + (jit && jit->is_return));
    _Atomic uint64_t *slot = &reader->cache->lines[hash % LINE_SLOTS];
    uint64_t cached = atomic_load_explicit(slot, memory_order_relaxed);
    if (LIKELY((cached ^ hash) <= line_mask && (cached & line_mask)))
        return (uint32_t)(cached & line_mask) - 1;
    if (jit)
        address = ruby_jit_find_bytecode(reader->target, memory, &known->bytecode, address,
                                         jit->is_return);
    uint32_t line = address ? ruby_bytecode_line(memory, &known->bytecode, address) : 0;
    if (line < RUBY_MAX_LINE)
        atomic_store_explicit(slot, (hash & ~line_mask) | (line + 1), memory_order_relaxed);
    return line;
}

/* A number is one spool's, so the spool is a part of the key. */
static inline uint64_t site_key(const struct ruby_reader *reader, ruby_value iseq,
                                ruby_value method, uintptr_t pc)
{
    return hash_combine(hash_combine(hash_mix(reader->spool, iseq), method), iseq ? pc : 0);
}

static inline struct site *sites_of(const struct ruby_reader *reader, uint64_t key)
{
    return reader->cache->sites[key % SITE_SETS];
}

static inline uint64_t site_check(uint64_t key, frame_word word, frame_word function,
                                  uint64_t facts)
{
    return hash_combine(hash_mix(hash_mix(key, word), function), facts);
}

/* Gives the way that has the key, or SITE_WAYS. Its name counts only if `is_proven`. */
static inline size_t recall_site(const struct ruby_reader *reader, uint64_t key,
                                 struct ruby_naming *naming)
{
    const struct site *sites = sites_of(reader, key);
    size_t way = 0;
    for (; way < SITE_WAYS; way++) {
        frame_word word = atomic_load_explicit(&sites[way].word, memory_order_relaxed);
        frame_word function = atomic_load_explicit(&sites[way].function, memory_order_relaxed);
        uint64_t facts = atomic_load_explicit(&sites[way].facts, memory_order_relaxed);
        if (atomic_load_explicit(&sites[way].check, memory_order_relaxed) !=
            site_check(key, word, function, facts))
            continue;
        *naming = (struct ruby_naming){ word,
                                        { function, facts % SITE_IS_OLD },
                                        .is_old = facts & SITE_IS_OLD };
        naming->is_proven =
            ruby_moment_trusts(&reader->moment, facts >> SITE_GENERATION_SHIFT, naming->is_old);
        break;
    }
    return way;
}

static void remember_site(struct site *site, uint64_t key, const struct ruby_naming *naming,
                          uint64_t generation)
{
    uint64_t facts = generation << SITE_GENERATION_SHIFT | (naming->is_old ? SITE_IS_OLD : 0) |
                     LESSER(naming->function.size, SITE_IS_OLD - 1U);
    atomic_store_explicit(&site->word, naming->word, memory_order_relaxed);
    atomic_store_explicit(&site->function, naming->function.start, memory_order_relaxed);
    atomic_store_explicit(&site->facts, facts, memory_order_relaxed);
    atomic_store_explicit(&site->check,
                          site_check(key, naming->word, naming->function.start, facts),
                          memory_order_relaxed);
}

/* One that is free or out of date, or else one by chance. */
static size_t choose_way(const struct ruby_reader *reader, const struct site *sites, uint64_t key)
{
    for (size_t way = 0; way < SITE_WAYS; way++) {
        uint64_t facts = atomic_load_explicit(&sites[way].facts, memory_order_relaxed);
        if (!facts || !ruby_moment_trusts(&reader->moment, facts >> SITE_GENERATION_SHIFT,
                                          facts & SITE_IS_OLD))
            return way;
    }
    return hash_combine(key, reader->moment.generation) % SITE_WAYS;
}

void ruby_methods_prefetch(const struct ruby_reader *reader, const struct ruby_frame_key *key)
{
    if (key->flags & RUBY_KEY_LEAVES_STACK)
        __builtin_prefetch((const void *)(key->link - sizeof(ruby_value)));
    else
        __builtin_prefetch(sites_of(reader, site_key(reader, key->iseq, key->link, key->pc)));
}

/* Sets `generation` to one in which the frame's own words were seen alive, if there is one. */
__attribute__((noinline)) static struct ruby_naming name_anew(const struct ruby_reader *reader,
                                                              const struct ruby_frame *frame,
                                                              const struct ruby_jit_place *top,
                                                              uint64_t *generation)
{
    const struct ruby_moment *moment = &reader->moment;
    struct known_method known;
    bool is_known = recall(reader, frame, &known);
    if (UNLIKELY(!is_known || !is_trusted(reader, &known)) &&
        !find_method(reader, top != NULL, *frame, is_known, &known))
        return (struct ruby_naming){ 0 };
    if (UNLIKELY(moment->is_late) && frame->iseq && !(top && top->address) &&
        !ruby_bytecode_holds(&known.bytecode, frame->pc))
        return (struct ruby_naming){ 0 };
    if (UNLIKELY(known.spool != reader->spool) && !publish(reader, &known))
        return (struct ruby_naming){ 0 };

    bool is_proven = is_trusted(reader, &known);
    struct stack_window *memory = is_proven && !top ? moment->live : moment->doubtful;
    *generation = is_proven && known.method == frame->method ? known.generation : 0;
    uint32_t line = 0;
    if (frame->iseq && top && top->address)
        line = find_line(reader, memory, &known, top->address, top);
    if (frame->iseq && !line && ruby_bytecode_holds(&known.bytecode, frame->pc))
        line = find_line(reader, memory, &known, ruby_bytecode_running(&known.bytecode, frame->pc),
                         NULL);
    return (struct ruby_naming){ ruby_word(RUBY_ROLE_METHOD, known.number, line), known.function,
                                 is_proven, known.is_old && known.method == frame->method };
}

struct ruby_naming ruby_methods_name(const struct ruby_reader *reader,
                                     const struct ruby_frame *frame,
                                     const struct ruby_jit_place *top)
{
    uint64_t generation = 0;
    uintptr_t compiled = frame->iseq && top ? top->address : 0;
    /* A late copy is checked against its bytecode. Code is interrupted at too many places to keep.
     */
    if (UNLIKELY(reader->moment.is_late) || (compiled && !top->is_return))
        return name_anew(reader, frame, top, &generation);
    uint64_t key =
        site_key(reader, frame->iseq, frame->method, frame->pc + compiled * HASH_GOLDEN_RATIO);
    struct ruby_naming naming = { 0 };
    size_t way = recall_site(reader, key, &naming);
    if (LIKELY(naming.is_proven))
        return naming;
    naming = name_anew(reader, frame, top, &generation);
    struct site *sites = sites_of(reader, key);
    if (generation)
        remember_site(&sites[way < SITE_WAYS ? way : choose_way(reader, sites, key)], key, &naming,
                      generation);
    return naming;
}

frame_word ruby_methods_frame(const struct ruby_reader *reader, const struct ruby_frame *frame,
                              const struct ruby_jit_place *top, struct ruby_code_range *function)
{
    struct ruby_naming naming = ruby_methods_name(reader, frame, top);
    *function = naming.function;
    return naming.word;
}

frame_word ruby_methods_c_method(const struct ruby_reader *reader, ruby_value class, ruby_id name,
                                 ruby_id called_name)
{
    struct ruby_identity identity = { .entry = class,
                                      .owner = class,
                                      .called_name = called_name,
                                      .defined_class = class,
                                      .name = name };
    void *described = describe(reader, &identity, 0);
    uint32_t number = described ? reader->sink->publish(reader->context, described, 0) : 0;
    return number ? ruby_word(RUBY_ROLE_METHOD, number, 0) : 0;
}
