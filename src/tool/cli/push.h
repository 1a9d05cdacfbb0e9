/* --push and its companions, for chiri record. */
#ifndef TOOL_CLI_PUSH_H
#define TOOL_CLI_PUSH_H

#include "tool/cli/arguments.h"
#include "tool/push/pusher.h"
#include "tool/sources/launch/run.h"

extern const struct option_spec record_push_options[];

/* With --push, sets `pusher` to one that gets the run's windows. */
bool push_prepare(const struct arguments *arguments, struct run *run, struct pusher **pusher,
                  struct error *error);

#endif
