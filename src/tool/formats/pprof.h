/* The field numbers of pprof's profile.proto, and its encoder. */
#ifndef TOOL_FORMATS_PPROF_H
#define TOOL_FORMATS_PPROF_H

#include "tool/formats/protobuf.h"
#include "tool/model/profile.h"

enum pprof_profile_field {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME_NANOS,
    PPROF_DURATION_NANOS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
    PPROF_DOC_URL,
    PPROF_FIELD_COUNT
};

enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE, FUNCTION_FIRST_LINE };

/* pprof has no threads or processes, so they travel as labels. */
#define PPROF_THREAD_NAME "thread_name"
#define PPROF_THREAD_ID "thread_id"
#define PPROF_PROCESS_NAME "process_name"
#define PPROF_PROCESS_ID "process_id"

/* What lies between two samples. */
struct pprof_period {
    const char *name;
    const char *unit;
    int64_t length; /* or 0 */
};

/* Appends the message, not compressed. */
void pprof_encode(const struct profile *profile, uint32_t default_metric,
                  struct pprof_period period, struct buffer *output);

#endif
