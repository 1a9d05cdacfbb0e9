/* The files of a recording. Those that the program has deleted come from the recorder, while that
 * runs. */
#ifndef TOOL_DECODE_SPOOL_FILES_H
#define TOOL_DECODE_SPOOL_FILES_H

#include "common/spool/recording.h"
#include "tool/util/vector.h"

typedef VECTOR(uint32_t) spool_numbers;

/* In ascending order. False, with errno set, if the folder cannot be read and nobody answers. */
bool spool_files_list(const char *folder, const struct recording *recording,
                      spool_numbers *numbers);

/* Each gives a descriptor, or -errno. */
int spool_files_open(const char *folder, uint32_t number);
int spool_files_open_recording(const char *folder);
int spool_files_open_plan(const char *folder);

/* From the folder, and from the recorder's hold. */
void spool_files_remove(const char *folder, const struct recording *recording, uint32_t number);

/* Copies the spool at `descriptor` into the folder. */
bool spool_files_add(const char *folder, uint32_t number, int descriptor);

#endif
