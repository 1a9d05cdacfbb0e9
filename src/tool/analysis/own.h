/* Which code is the program's own: not a gem's or a package's, the standard library's, the
 * interpreter's or the system's. It is told from paths and names alone, so that a profile from
 * another machine gets the same answer. */
#ifndef TOOL_ANALYSIS_OWN_H
#define TOOL_ANALYSIS_OWN_H

#include "tool/model/profile.h"

/* Stands for a stack that has no frame of the program's own. */
#define FRAME_NAME_NOT_OWN "[outside own code]"

/* The label that --own gives to a sample: what the nearest own frame had called. */
#define LABEL_CALLEE "callee"

/* A fact of the profiles that --own selects. */
#define FACT_OWN_ONLY "own_frames_only"

/* For each function, whether it is the program's own. The caller frees the array. */
bool *own_functions(const struct profile *profile);

/* Marks in `is_own` the functions that `path` names: it is a folder, a file, some whole steps of a
 * path, or a module's name. Libraries that are installed beneath it do not count. Returns whether
 * there was any. */
bool own_mark_path(const struct profile *profile, const char *path, bool *is_own);

/* For each stack, the frame that its last own frame called, or 0. In a stack that has no own frame,
 * it is the last that says what went on. The caller frees the array. */
frame_id *own_callees(const struct profile *profile, const bool *is_own);

#endif
