#include "tool/sources/kernel/stops.h"

#include <errno.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "tool/process/state.h"
#include "tool/sources/kernel/events.h"

enum { ASKING_GAP_NS = 250 * NS_PER_MS };

_Static_assert((int)COPY_LANGUAGES == (int)INTERPRETER_COUNT &&
                   (int)COPY_PLAN_WORDS == (int)INTERPRETER_PLAN_WORDS,
               "the copiers take the interpreters' plans as they are");

struct copy_plans stops_plans_of(const struct task_process *process)
{
    struct copy_plans plans = { 0 };
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        const struct interpreter_vm *vm = &process->interpreters.vms[id];
        plans.languages |= (uint64_t)vm->has_plan << id;
        memcpy(plans.words[id], vm->plan.words, sizeof plans.words[id]);
    }
    return plans;
}

static bool start(struct stops *stops)
{
    struct stop_ring *ring =
        mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ring == MAP_FAILED)
        memory_exhausted();
    stops->copier.ring = ring;
    stops->has_failed =
        !tracer_start(&stops->tracer, &stop_copier_hooks, &stops->copier, &stops->failure);
    return !stops->has_failed;
}

void stops_ask(struct stops *stops, const struct task_process *process, bool has_new_plan)
{
    if (!stops->copier.period_ns || !(stops->copier.ring ? stops->tracer.pid : start(stops)))
        return;
    uint64_t *asked_ns = word_map_at(&stops->asked_ns, (uint32_t)process->pid);
    struct copy_image image;
    if ((!has_new_plan && clock_now_ns() - (int64_t)*asked_ns < ASKING_GAP_NS) ||
        !process_image_read(process->pid, &image))
        return;
    struct stop_request request = { process->pid, image, stops_plans_of(process) };
    if (tracer_send(&stops->tracer, &request, sizeof request))
        *asked_ns = (uint64_t)clock_now_ns();
}

bool stops_have_thread(const struct stops *stops, pid_t tid)
{
    const uint64_t *is_sampled = word_map_find(&stops->is_sampled, (uint32_t)tid);
    return is_sampled && *is_sampled;
}

int64_t stops_next_time_ns(struct stops *stops)
{
    const struct stop_record *record =
        stops->copier.ring ? stop_ring_peek(stops->copier.ring) : NULL;
    if (!record && stops->tracer.pid && !tracer_is_alive(&stops->tracer)) {
        tracer_end(&stops->tracer);
        word_map_free(&stops->is_sampled);
        stops->refused_pid = 0;
        stops->has_failed = !error_set(&stops->failure, "chiri's tracer was killed; record again");
    }
    return record ? record->time_ns : INT64_MAX;
}

void stops_take(struct stops *stops, void (*visit)(void *context, struct cursor sample),
                void *context)
{
    const struct stop_record *record = stop_ring_peek(stops->copier.ring);
    if (record->kind == STOP_SAMPLE) {
        stops->samples++;
        visit(context, cursor_over(record + 1, record->size - sizeof *record));
    } else if (record->kind != STOP_REFUSED) {
        *word_map_at(&stops->is_sampled, (uint32_t)record->id) = record->kind == STOP_BEGAN;
    } else {
        stops->refused_pid = record->id;
        if (record->cause == EMFILE)
            event_explain_failure(&event_kinds[EVENT_TASK_CLOCK], EMFILE, &stops->failure);
        else
            tracer_explain_refusal(record->id, record->cause, &stops->failure);
        stops->has_failed = true;
    }
    stop_ring_release(stops->copier.ring, record);
}

int64_t stops_take_losses(struct stops *stops)
{
    return stops->copier.ring ? (int64_t)atomic_exchange(&stops->copier.ring->lost_samples, 0) : 0;
}

void stops_end(struct stops *stops)
{
    tracer_end(&stops->tracer);
    stops->copier.period_ns = 0;
}

void stops_free(struct stops *stops)
{
    stops_end(stops);
    if (stops->copier.ring)
        munmap(stops->copier.ring, sizeof *stops->copier.ring);
    word_map_free(&stops->is_sampled);
    word_map_free(&stops->asked_ns);
}
