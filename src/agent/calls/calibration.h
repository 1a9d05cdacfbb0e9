/* Measures what an event of tracing costs, so that it can be taken out of the times. */
#ifndef AGENT_CALLS_CALIBRATION_H
#define AGENT_CALLS_CALIBRATION_H

#include "agent/runtime/thread.h"

/* The paces that `work` usually takes. */
double calibration_time(void (*work)(void));

/* From outside the agent: runs `work` with the hooks on, and compares that with `bare_paces`. Its
 * calls are not recorded. */
void calibration_run(void (*work)(void), double bare_paces);

/* Whether it has run since the session began, or its parent's. */
extern _Atomic bool calibration_is_done;
void calibration_forget(void);

/* Tells the spool of the clock and the cost. */
void calibration_write(struct thread *thread);

#endif
