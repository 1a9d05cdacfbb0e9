/* Loads the BPF program of src/bpf, and reads its ring. The program runs only on the events that it
 * is attached to, and goes with their descriptors: nothing is pinned. */
#ifndef TOOL_SOURCES_KERNEL_COPIER_H
#define TOOL_SOURCES_KERNEL_COPIER_H

#include "bpf/copy.h"
#include "common/base/cursor.h"
#include "tool/util/error.h"

struct copier;

enum copier_use { COPIER_KERNEL_CHAINS = 1, COPIER_UPROBES = 2 };

/* `ring_bytes` is a power of two, and `uses` has bits of enum copier_use. NULL, with the reason,
 * where the build, the kernel or the user's privileges do not allow it. */
struct copier *copier_open(size_t ring_bytes, unsigned uses, struct error *error);
void copier_close(struct copier *copier);

/* From now on the event's samples, and those of the events that inherit from it, come to the
 * copier's ring and not to the event's. Returns 0 or an errno. */
int copier_attach(const struct copier *copier, int event);

/* The same for a uprobe's event, with a `number` below COPY_PROBES that has not been used. Returns
 * a descriptor that keeps it attached, or -1. */
int copier_attach_probe(const struct copier *copier, int event, uint32_t number,
                        struct copy_probe probe);
/* Returns the calls that it has counted. */
int64_t copier_stop_probe(const struct copier *copier, uint32_t number);

/* From now on the samples of processes with that image have their interpreters' frames. */
void copier_set_plans(const struct copier *copier, struct copy_image image,
                      const struct copy_plans *plans);

/* For poll(): it is woken when the ring is filling. */
int copier_descriptor(const struct copier *copier);
/* Has it woken by the first unread sample too, which costs the program more than the copy. */
void copier_set_prompt(struct copier *copier, bool is_prompt);

/* Visits the records, up to the first that is later than `until_ns`. Each holds until its visit
 * returns. */
typedef void copier_visitor(void *context, struct cursor record, int64_t time_ns);
void copier_drain(struct copier *copier, int64_t until_ns, copier_visitor *visit, void *context);

/* How many samples have found the ring full. */
int64_t copier_losses(const struct copier *copier);

#endif
