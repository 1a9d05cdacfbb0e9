/* Tells the spool what the process goes by: the title that it has set, or for a child of the
 * program its command line. Both lie where the kernel put the arguments, and each walk glances
 * there. */
#ifndef AGENT_RUNTIME_TITLE_H
#define AGENT_RUNTIME_TITLE_H

/* For an agent that is there from the start. One that is loaded later asks /proc. */
void title_note_arguments(int count, char *const *words);

#endif
