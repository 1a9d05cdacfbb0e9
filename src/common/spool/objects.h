/* What counting Ruby objects leaves in a spool: a tally for each stack and class. */
#ifndef COMMON_SPOOL_OBJECTS_H
#define COMMON_SPOOL_OBJECTS_H

#include "common/spool/format.h"

/* These records are empty. */
enum {
    /* A full collection has run, and the live values are those of its survivors. Until then they
     * include garbage, and an object's bytes are only those of its slot. */
    RECORD_OBJECTS_SETTLED = RECORD_FIRST_OBJECTS,
    /* Counting has stopped, or never began, because there are Ractors. */
    RECORD_OBJECTS_MET_RACTOR,
    /* Takes back one RECORD_OBJECTS_SETTLED, that of a snapshot: the program has gone on. */
    RECORD_OBJECTS_UNSETTLED,
};

enum objects_value {
    OBJECTS_MADE,
    OBJECTS_LIVE,
    OBJECTS_LIVE_BYTES,
    OBJECTS_UNFOLLOWED, /* are made, but there was no memory to see whether they live */
    OBJECTS_VALUE_COUNT
};

#define OBJECTS_LABEL_CLASS "class"

#endif
