#include "tool/decode/spool_family.h"

#include "tool/process/proc.h"

/* As the agent knows it, in its own namespace. */
static uint64_t own_id(pid_t pid)
{
    int64_t id = proc_status_number(pid, "NStgid", true);
    return (uint64_t)(id > 0 ? id : pid);
}

static struct word_map find_living(pid_t root)
{
    struct word_map is_member = { 0 };
    thread_list pending = { 0 };
    VECTOR_PUSH(&pending, root);
    while (pending.count > 0) {
        pid_t pid = pending.items[--pending.count];
        word_map_at(&is_member, own_id(pid));
        thread_list children = proc_children(pid);
        VECTOR_EACH(&children, child)
            VECTOR_PUSH(&pending, *child);
        VECTOR_FREE(&children);
    }
    VECTOR_FREE(&pending);
    return is_member;
}

void spool_family_choose(const stream_spool_list *images, pid_t pid)
{
    uint64_t id = own_id(pid);
    bool has_image = false;
    VECTOR_EACH(images, spool)
        has_image |= (*spool)->header.pid == id;
    if (!has_image ||
        (images->items[0]->header.pid == id && images->items[0]->header.first_number == 1))
        return;
    struct word_map is_member = find_living(pid);
    struct word_map is_chosen = { 0 }; /* by first_number */
    VECTOR_EACH(images, spool) {
        const struct spool_header *header = &(*spool)->header;
        /* Those that have ended are known only by their forks. */
        (*spool)->is_left_out = !word_map_find(&is_member, header->pid) &&
                                !word_map_find(&is_chosen, header->forked_from);
        if (!(*spool)->is_left_out) {
            word_map_at(&is_member, header->pid);
            word_map_at(&is_chosen, header->first_number);
        }
    }
    word_map_free(&is_chosen);
    word_map_free(&is_member);
}
