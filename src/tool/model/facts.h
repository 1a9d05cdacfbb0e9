/* What is known about a run as a whole. `chiri info` shows every fact; the names here are those
 * that other views look for. A fact that is missing is unknown, not zero. */
#ifndef TOOL_MODEL_FACTS_H
#define TOOL_MODEL_FACTS_H

#include "tool/model/profile.h"

/* Texts. */
#define FACT_COMMAND "command"
#define FACT_MODES "modes"   /* as given to -m */
#define FACT_SOURCE "source" /* perf, timer or kernel */
#define FACT_FORMAT "format" /* of an imported file */
#define FACT_RUBY "ruby"     /* the version, when Ruby frames were read */
/* Under --exact, which blocks of the heap were sampled all the same. */
#define FACT_SAMPLED_BLOCKS "sampled_blocks"

/* Numbers. */
#define FACT_STARTED "started_unix_ns"
/* Only in a window of `record --every`: its number, from 1. It lasts for FACT_WALL from
 * FACT_STARTED, and the next begins there. */
#define FACT_WINDOW "window"
#define FACT_EXIT_STATUS "exit_status"
#define FACT_WALL "wall_ns"
#define FACT_USER "user_ns"
#define FACT_SYSTEM "system_ns"
#define FACT_PEAK_RESIDENT "peak_resident_bytes"
#define FACT_MINOR_FAULTS "minor_faults"
#define FACT_MAJOR_FAULTS "major_faults"
#define FACT_ASKED_RATE "asked_hz"
/* 1 where waits for locks have their holders. */
#define FACT_HOLDERS "has_lock_holders"
#define FACT_LOST_SAMPLES "lost_samples"
/* What tracing itself took, which was taken out of the times. */
#define FACT_TRACING_COST "tracing_cost_ns"
/* The default metric's total before filters took samples out. Only a selection has it. */
#define FACT_UNFILTERED_TOTAL "unfiltered_total"

/* NULL when the fact is unknown. */
const struct fact *facts_find(const struct profile *profile, const char *name);
const char *facts_text(const struct profile *profile, const char *name);
int64_t facts_number(const struct profile *profile, const char *name, int64_t otherwise);

/* For builders. */
void facts_set_text(struct profile *profile, const char *name, const char *text);
void facts_set_number(struct profile *profile, const char *name, const char *unit, int64_t number);
void facts_add_number(struct profile *profile, const char *name, const char *unit, int64_t number);
void facts_remove(struct profile *profile, const char *name);

#endif
