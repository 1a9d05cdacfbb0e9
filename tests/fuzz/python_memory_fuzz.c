/* The readers of Python on a process whose memory is garbage. The first byte picks the version.
 * Each further pair of bytes is a word, and addresses wrap, so that every pointer leads somewhere.
 */
#include <stdlib.h>

#include "common/python/copy.h"
#include "common/python/stack.h"
#include "common/python/threads.h"
#include "common/python/waits.h"
#include "tool/decode/python/scopes.h"
#include "tool/util/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The words that make it a Python. The runtime is at 0, and begins with its published offsets. */
enum { COOKIE, VERSION, FREE_THREADED, TYPE = 96, TYPE_NAME = 99, TYPE_SIZE, NAME, WORDS = 1024 };
enum { UNMAPPED = 0xc000, NATIVE_FRAMES = 12, THREAD_POINTER = 4000 };

/* Garbage is full of cycles, which the readers follow for a long while. */
enum { MOST_READS = 20000 };

static uint64_t words[WORDS];
static size_t read_count;

static bool read_wrapping(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    if (address >= UNMAPPED || ++read_count > MOST_READS)
        return false;
    for (size_t i = 0; i < size; i++)
        ((char *)into)[i] = ((const char *)words)[(address + i) % sizeof words];
    return true;
}

static uintptr_t find_symbol(void *module, const char *name)
{
    (void)module;
    if (strcmp(name, "_Py_NegativeRefcount") == 0)
        return 0;
    size_t word = strcmp(name, "Py_Version") == 0    ? VERSION
                  : strcmp(name, "PyCode_Type") == 0 ? TYPE
                                                     : COOKIE;
    return sizeof words + word * sizeof *words;
}

static uint32_t publish(void *context, const struct python_code *code)
{
    (void)context;
    if (code->name_size > PYTHON_MAX_NAME_BYTES || code->path_size > PYTHON_MAX_PATH_BYTES)
        abort();
    return code->name_size;
}

static void weave_frames(const struct python_target *target, struct stack_window *memory,
                         struct python_frames *frames)
{
    static struct python_cache cache;
    static struct weave_storage storage;
    static frame_word woven[STACK_MAX_FRAMES];
    static uint32_t spool;
    struct walked_frame walked[NATIVE_FRAMES];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        walked[i] =
            (struct walked_frame){ i % 3 == 2 ? frame_make(FRAME_GENERATED, i) : frame_native(1, i),
                                   i * i * 64 };
    struct walk walk = { .frames = walked, .count = NATIVE_FRAMES, .has_generated = true };
    struct python_reader reader = { target, memory, &cache, publish, NULL, ++spool };
    struct weave weave = { &storage };
    python_stack_weave(&reader, frames, (struct python_native_stack){ &walk, 1 }, &weave);
    if (weave_splice(&weave, &walk, woven) < weave.frame_count)
        abort();
}

static void read_process(const struct python_target *target, struct stack_window *memory)
{
    static uint64_t copied[PYTHON_COPY_MAX_BYTES / sizeof(uint64_t)];
    struct python_states states = python_states_find(target, memory, THREAD_POINTER);
    for (size_t i = 0; i < states.count; i++) {
        struct python_frames frames;
        python_frames_open(&frames, target, memory, states.items[i]);
        weave_frames(target, memory, &frames);
    }
    read_count = 0;
    python_waits_explain(target, memory, &(struct wait){ .futex = THREAD_POINTER });
    struct python_opened_copy copy;
    size_t size = python_copy_make(target, memory, THREAD_POINTER, copied);
    if (python_copy_open(&copy, target, copied, size, memory))
        weave_frames(target, &copy.memory, &copy.frames);
    if (python_copy_open(&copy, target, words + NAME, (WORDS - NAME) * sizeof *words, memory))
        weave_frames(target, &copy.memory, &copy.frames);
}

static void read_source(const uint8_t *bytes, size_t size)
{
    struct buffer text = { 0 };
    buffer_add(&text, bytes, size);
    struct scopes scopes = scopes_parse(buffer_string(&text));
    for (uint32_t line = 0; line < 16; line++)
        free(scopes_qualify(&scopes, line % 2 ? "f" : "<lambda>", line));
    VECTOR_FREE(&scopes.statements);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    read_source(bytes, size);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = 2 * i + 2 < size ? bytes[2 * i + 1] | (uint64_t)bytes[2 * i + 2] << 8 : 0;
    memcpy(&words[COOKIE], "xdebugpy", sizeof *words);
    memcpy(&words[NAME], "code", sizeof "code");
    words[VERSION] = PYTHON_VERSION(10 + bytes[0] % 5) | 0xf0;
    words[FREE_THREADED] = 0;
    words[TYPE_NAME] = NAME * sizeof *words;

    struct stack_window memory = { .read_outside = read_wrapping };
    struct python_target target;
    read_count = 0;
    python_target_find(&target, &memory, find_symbol, NULL);
    words[TYPE_SIZE] = target.layout.code_size;
    python_target_find(&target, &memory, find_symbol, NULL);
    if (target.support == PYTHON_READABLE)
        read_process(&target, &memory);
    return 0;
}
