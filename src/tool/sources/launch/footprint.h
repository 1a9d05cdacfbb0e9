/* The kernel counts what a child holds between fork and exec in the program's peak memory. */
#ifndef TOOL_SOURCES_LAUNCH_FOOTPRINT_H
#define TOOL_SOURCES_LAUNCH_FOOTPRINT_H

/* Keeps the large tables of chiri's libraries out of later forks, which must then do little but
 * exec. */
void footprint_keep_from_children(void);

#endif
