/* Which rows of two profiles are the same file or line, where their names cannot tell: the code may
 * have run from another folder, and an edit moves the lines below it. */
#ifndef TOOL_ANALYSIS_ROW_MATCHING_H
#define TOOL_ANALYSIS_ROW_MATCHING_H

#include "tool/analysis/grouping.h"

/* The line is gone, and another now has its number. */
#define ROW_DISPLACED UINT32_MAX

/* For each group of the first profile, its group in the second, ROW_DISPLACED, or 0 where the name
 * decides. The caller frees the array. */
uint32_t *row_matching_create(const struct profile *const profiles[2],
                              const struct grouping *const groupings[2]);

#endif
