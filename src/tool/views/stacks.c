#include "tool/views/stacks.h"

#include <string.h>

#include "common/base/hash.h"
#include "tool/analysis/holders.h"
#include "tool/analysis/own.h"
#include "tool/analysis/short_names.h"
#include "tool/util/escape.h"
#include "tool/util/json_writer.h"
#include "tool/util/word_map.h"

enum { MOST_NAMED_THREADS = 12, FRAME_INDENT = 4 };

struct group {
    VECTOR(const struct thread_moment *) threads;
    int rank;
    size_t order;
};

struct view {
    const struct terminal *terminal;
    const struct profile *profile;
    bool *is_own;
    frame_id *holder_frames;
    bool has_several_processes;
};

static const struct thread *thread_of(const struct profile *profile,
                                      const struct thread_moment *moment)
{
    return &profile->threads.items[moment->thread];
}

static const struct process *process_of(const struct profile *profile,
                                        const struct thread_moment *moment)
{
    return &profile->processes.items[thread_of(profile, moment)->process];
}

static string_id file_of(const struct profile *profile, const struct frame *frame)
{
    return frame->file ? frame->file : profile->functions.items[frame->function].file;
}

static void add_thread_name(struct buffer *text, const struct view *view,
                            const struct thread_moment *moment)
{
    const struct thread *thread = thread_of(view->profile, moment);
    uint32_t pid = process_of(view->profile, moment)->pid;
    buffer_format(text, "%s (%u", profile_string(view->profile, thread->name), thread->tid);
    if (view->has_several_processes && pid != thread->tid)
        buffer_format(text, " in %u", pid);
    buffer_add_string(text, ")");
}

/* The file and line, or else the module. */
static void add_place(struct buffer *text, const struct view *view, const struct frame *frame)
{
    const struct profile *profile = view->profile;
    const struct function *function = &profile->functions.items[frame->function];
    string_id file = file_of(profile, frame);
    if (!file) {
        buffer_add_string(text,
                          profile_string(profile, profile->modules.items[function->module].name));
        return;
    }
    short_names_add_file(text, profile, profile_string(profile, file));
    if (frame->line)
        buffer_format(text, ":%u", frame->line);
}

static void add_whereabouts(struct buffer *text, const struct view *view, stack_id stack)
{
    const struct profile *profile = view->profile;
    const struct frame *frame = &profile->frames.items[view->holder_frames[stack]];
    if (!stack)
        return;
    buffer_format(text, " in %s",
                  profile_string(profile, profile->functions.items[frame->function].name));
    if (frame->line) {
        buffer_add_string(text, " at ");
        add_place(text, view, frame);
    }
}

static void print_frame(const struct view *view, const struct frame *frame)
{
    const struct terminal *terminal = view->terminal;
    const struct profile *profile = view->profile;
    struct buffer place = { 0 };
    struct buffer plain_place = { 0 };
    struct buffer name = { 0 };
    struct buffer fitted = { 0 };
    add_place(&place, view, frame);
    escape_plain(&plain_place, buffer_string(&place));
    escape_plain(&name, profile_string(profile, profile->functions.items[frame->function].name));
    size_t columns = terminal->columns ? terminal->columns : SIZE_MAX;
    size_t taken = FRAME_INDENT + 2 + terminal_width(buffer_string(&plain_place));
    terminal_fit(terminal, &fitted, buffer_string(&name), columns - LESSER(taken, columns / 2));
    fprintf(terminal->stream, "%*s%s%s%s%s%s%s%s\n", FRAME_INDENT, "",
            terminal_style(terminal, view->is_own[frame->function] ? STYLE_BOLD : STYLE_PLAIN),
            buffer_string(&fitted), terminal_style(terminal, STYLE_PLAIN),
            plain_place.size ? "  " : "", terminal_style(terminal, STYLE_DIM),
            buffer_string(&plain_place), terminal_style(terminal, STYLE_PLAIN));
    buffer_free(&place);
    buffer_free(&plain_place);
    buffer_free(&name);
    buffer_free(&fitted);
}

static void print_line(const struct view *view, enum style style, struct buffer *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, buffer_string(text));
    fprintf(view->terminal->stream, "%s%s%s\n", terminal_style(view->terminal, style),
            buffer_string(&plain), terminal_style(view->terminal, STYLE_PLAIN));
    buffer_free(&plain);
    buffer_free(text);
}

static void print_group(const struct view *view, const struct group *group)
{
    const struct thread_moment *first = group->threads.items[0];
    size_t count = group->threads.count;
    struct buffer text = { 0 };
    fputc('\n', view->terminal->stream);
    buffer_format(&text, "%zu thread%s, %s: ", count, count == 1 ? "" : "s", first->state);
    for (size_t i = 0; i < LESSER(count, MOST_NAMED_THREADS); i++) {
        buffer_add_string(&text, i ? ", " : "");
        add_thread_name(&text, view, group->threads.items[i]);
    }
    if (count > MOST_NAMED_THREADS)
        buffer_format(&text, " and %zu more", count - MOST_NAMED_THREADS);
    print_line(view, STYLE_CYAN, &text);
    if (first->holder) {
        buffer_add_string(&text, "  waiting for the holder, ");
        add_thread_name(&text, view, first->holder);
        add_whereabouts(&text, view, first->holder->stack);
        print_line(view, STYLE_YELLOW, &text);
    }
    if (first->is_waited_for) {
        buffer_add_string(&text, "  holding a lock that others wait for");
        print_line(view, STYLE_YELLOW, &text);
    }
    if (!first->stack)
        fprintf(view->terminal->stream, "%*s[no stack]\n", FRAME_INDENT, "");
    for (stack_id stack = first->stack; stack; stack = view->profile->stacks.items[stack].parent)
        print_frame(view, profile_leaf(view->profile, stack));
}

static void print_deadlock(const struct view *view, const struct thread_moment *first)
{
    struct buffer text = { 0 };
    fputc('\n', view->terminal->stream);
    buffer_add_string(&text, "deadlock:");
    print_line(view, STYLE_RED, &text);
    const struct thread_moment *thread = first;
    do {
        buffer_add_string(&text, "  ");
        add_thread_name(&text, view, thread);
        add_whereabouts(&text, view, thread->stack);
        buffer_add_string(&text, " waits for a lock held by ");
        add_thread_name(&text, view, thread->holder);
        print_line(view, STYLE_PLAIN, &text);
        thread = thread->holder;
    } while (thread != first);
}

/* Stacks that differ only in addresses read the same. */
static uint64_t identify(const struct profile *profile, const struct thread_moment *thread)
{
    uint64_t hash = hash_word((uintptr_t)thread->state ^ hash_word((uintptr_t)thread->holder) ^
                              thread->is_waited_for);
    for (stack_id stack = thread->stack; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = profile_leaf(profile, stack);
        hash = hash_word(hash ^ word_pair(frame->function, frame->line));
    }
    return hash;
}

static int rank_of(const struct thread_moment *thread)
{
    static const char *const last[] = { "idle", "parked", "sleep", "child", "io" };
    if (thread->is_waited_for || thread->holder)
        return thread->is_waited_for ? -2 : -1;
    size_t place = 0;
    while (place < COUNT_OF(last) && strcmp(thread->state, last[place]) != 0)
        place++;
    return (int)(COUNT_OF(last) - place);
}

static int by_rank(const void *first, const void *second)
{
    const struct group *left = first;
    const struct group *right = second;
    return left->rank != right->rank ? COMPARE(left->rank, right->rank)
                                     : COMPARE(left->order, right->order);
}

static void print_groups(const struct view *view, const struct moment *moment)
{
    VECTOR(struct group) groups = { 0 };
    VECTOR_RESERVE(&groups, 1);
    struct word_map places = { 0 };
    VECTOR_EACH(&moment->threads, thread) {
        uint64_t *place = word_map_at(&places, identify(view->profile, thread));
        struct group fresh = { .rank = rank_of(thread), .order = groups.count };
        if (!*place)
            *place = VECTOR_PUSH(&groups, fresh) + 1;
        VECTOR_PUSH(&groups.items[*place - 1].threads, thread);
    }
    VECTOR_SORT(&groups, by_rank);
    VECTOR_EACH(&groups, group) {
        print_group(view, group);
        VECTOR_FREE(&group->threads);
    }
    VECTOR_FREE(&groups);
    word_map_free(&places);
}

/* Returns how many there are. */
static size_t print_processes(const struct view *view, const struct moment *moment)
{
    const struct thread_moment *threads = moment->threads.items;
    size_t count = 0;
    for (size_t first = 0, end = 0; first < moment->threads.count; first = end, count++) {
        const struct process *process = process_of(view->profile, &threads[first]);
        while (end < moment->threads.count &&
               process_of(view->profile, &threads[end])->pid == process->pid)
            end++;
        struct buffer text = { 0 };
        buffer_format(&text, "process %u, %zu thread%s: %s", process->pid, end - first,
                      end - first == 1 ? "" : "s", profile_string(view->profile, process->name));
        print_line(view, STYLE_BOLD, &text);
    }
    return count;
}

void stacks_print(const struct terminal *terminal, const struct profile *profile,
                  const struct moment *moment)
{
    struct view view = { terminal, profile, own_functions(profile), holders_frames(profile) };
    view.has_several_processes = print_processes(&view, moment) > 1;
    uint32_t printed = 0;
    VECTOR_EACH(&moment->threads, thread) {
        if (thread->deadlock > printed) {
            print_deadlock(&view, thread);
            printed++;
        }
    }
    print_groups(&view, moment);
    free(view.is_own);
    free(view.holder_frames);
}

static void add_json_ids(struct buffer *json, const struct profile *profile,
                         const struct thread_moment *thread)
{
    json_add_integer(json, "pid", process_of(profile, thread)->pid);
    json_add_integer(json, "tid", thread_of(profile, thread)->tid);
}

static void add_json_frames(struct buffer *json, const struct profile *profile, stack_id stack)
{
    json_open_array(json, "frames");
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = profile_leaf(profile, stack);
        const struct function *function = &profile->functions.items[frame->function];
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, function->name));
        json_add_text(json, "file", profile_string(profile, file_of(profile, frame)));
        json_add_integer(json, "line", frame->line);
        json_add_text(json, "module",
                      profile_string(profile, profile->modules.items[function->module].name));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_json_deadlocks(struct buffer *json, const struct profile *profile,
                               const struct moment *moment)
{
    json_open_array(json, "deadlocks");
    uint32_t added = 0;
    VECTOR_EACH(&moment->threads, first) {
        if (first->deadlock <= added)
            continue;
        added++;
        json_open_array(json, NULL);
        const struct thread_moment *thread = first;
        do {
            json_add_integer(json, NULL, thread_of(profile, thread)->tid);
            thread = thread->holder;
        } while (thread != first);
        json_close_array(json);
    }
    json_close_array(json);
}

void stacks_print_json(FILE *stream, const struct profile *profile, const struct moment *moment)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    json_open_array(&json, "threads");
    VECTOR_EACH(&moment->threads, thread) {
        json_open_object(&json, NULL);
        add_json_ids(&json, profile, thread);
        json_add_text(&json, "name", profile_string(profile, thread_of(profile, thread)->name));
        json_add_text(&json, "process", profile_string(profile, process_of(profile, thread)->name));
        json_add_text(&json, "state", thread->state);
        if (thread->holder) {
            json_open_object(&json, "holder");
            add_json_ids(&json, profile, thread->holder);
            json_close_object(&json);
        }
        add_json_frames(&json, profile, thread->stack);
        json_close_object(&json);
    }
    json_close_array(&json);
    add_json_deadlocks(&json, profile, moment);
    json_close_object(&json);
    json_print(&json, stream);
}
