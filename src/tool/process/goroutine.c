#include "tool/process/goroutine.h"

#include "common/base/clock.h"
#include "common/unwind/restore.h"
#include "tool/process/proc.h"

/* The count of calls lies some 300 bytes into the thread's record. */
enum { THREAD_RECORD_BYTES = 512, DEEPEST_BYTES = 1 << 20 };

static bool append_memory(pid_t tid, uintptr_t address, size_t size, struct buffer *bytes)
{
    bool is_read = proc_read_memory(tid, address, buffer_reserve(bytes, size), size);
    buffer_resize(bytes, bytes->size + (is_read ? size : 0));
    return is_read;
}

static bool take_copy(pid_t tid, struct goroutine_copy *copy)
{
    uintptr_t fields[GO_THREAD_OFFSET / WORD_BYTES + 1];
    if (!proc_read_memory(tid, copy->goroutine, fields, sizeof fields))
        return false;
    copy->top = fields[GO_STACK_TOP_OFFSET / WORD_BYTES];
    return append_memory(tid, copy->top - copy->depth, copy->depth, &copy->bytes) &&
           append_memory(tid, fields[GO_THREAD_OFFSET / WORD_BYTES], THREAD_RECORD_BYTES,
                         &copy->bytes);
}

static bool is_same(const struct goroutine_copy *left, const struct goroutine_copy *right)
{
    return left->goroutine == right->goroutine && left->top == right->top &&
           left->bytes.size == right->bytes.size &&
           memcmp(left->bytes.bytes, right->bytes.bytes, left->bytes.size) == 0;
}

bool goroutine_copy_update(struct goroutine_copy *copy, pid_t tid, uintptr_t goroutine,
                           size_t depth, int64_t time_ns)
{
    if (time_ns > copy->last_ns && depth <= DEEPEST_BYTES) {
        struct goroutine_copy fresh = { .goroutine = goroutine, .depth = depth };
        fresh.last_ns = clock_now_ns();
        bool is_taken = take_copy(tid, &fresh);
        fresh.first_ns = !is_taken               ? INT64_MAX
                         : is_same(copy, &fresh) ? copy->first_ns
                                                 : clock_now_ns();
        goroutine_copy_free(copy);
        *copy = fresh;
    }
    return copy->goroutine == goroutine && copy->depth == depth && time_ns >= copy->first_ns &&
           time_ns <= copy->last_ns;
}

bool goroutine_copy_read(const struct goroutine_copy *copy, uintptr_t address, void *into,
                         size_t size)
{
    struct cursor stack = cursor_over(copy->bytes.bytes, copy->depth);
    if (address != copy->goroutine + GO_STACK_TOP_OFFSET || size != sizeof copy->top)
        return cursor_seek(&stack, address - (copy->top - copy->depth)) &&
               cursor_read(&stack, into, size);
    memcpy(into, &copy->top, size);
    return true;
}

void goroutine_copy_free(struct goroutine_copy *copy)
{
    buffer_free(&copy->bytes);
}
