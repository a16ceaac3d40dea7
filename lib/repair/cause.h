/*
 * A cause is what findings have in common when one fix would mend them all. It is worked out from
 * the finding alone, so its name is the same in every run and on every host, and nothing is stored.
 */
#pragma once

#include "repair/finding.h"

enum { CAUSE_NAME_LENGTH = 8 };

/* Zero it. It may be used for one finding after another; release `text` at the end. */
struct finding_cause {
    char name[CAUSE_NAME_LENGTH + 1];
    struct buffer text; /* the masked reason, and then the masked complaint on stderr, if any */
    size_t reason_size; /* how much of `text` is the reason */
};

void cause_of_finding(const struct finding *finding, struct finding_cause *cause);

/* Whether some text has the form of a cause's name. */
bool cause_is_name(const char *text);
