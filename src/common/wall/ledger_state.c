#include "common/wall/ledger_state.h"

void ledger_write(struct ledger *ledger, spool_ref stack, struct wait_frame wait, spool_ref labels,
                  int64_t ns, int64_t end_ns)
{
    struct spool_writer *writer =
        ns > 0 && ledger->probe->is_measuring(ledger) ? ledger->probe->writer(ledger) : NULL;
    if (writer)
        writer_sample(writer, (struct sample_record){ .time_ns = end_ns,
                                                      .value = ns,
                                                      .meter = METER_WALL,
                                                      .count = 1,
                                                      .labels = labels,
                                                      .stack = tree_child(writer->spool, stack,
                                                                          wait_frame_word(wait)) });
}
