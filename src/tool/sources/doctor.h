/* `chiri doctor`: finds out what works here by trying it. */
#ifndef TOOL_SOURCES_DOCTOR_H
#define TOOL_SOURCES_DOCTOR_H

#include "tool/util/vector.h"

enum verdict {
    VERDICT_WORKS,
    VERDICT_LIMITED, /* something is lacking, and chiri record does without it */
    VERDICT_BROKEN,  /* chiri record cannot work */
};

struct finding {
    const char *subject;
    enum verdict verdict;
    char *text; /* what was found and, unless it works, the fix */
};

typedef VECTOR(struct finding) finding_list;

/* Takes about a second. It changes no setting, and profiles only programs that it starts. */
finding_list doctor_examine(void);
void doctor_free(finding_list *findings);

#endif
