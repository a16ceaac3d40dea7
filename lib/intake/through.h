/* The stage of --through: a shell command's output, which ends only if the command succeeds. */
#pragma once

#include "intake/child.h"
#include "intake/reading.h"

struct through {
    struct stream stream;
    struct child child;
    int errors;         /* the command's stderr, or -1 once that has ended */
    struct buffer said; /* the last of that, for the reason of a failure */
};

/* The command gets `fd` as its stdin. Whether this succeeds or not, the caller closes it. */
bool through_start(struct through *through, const struct reading *reading, int fd,
                   struct error *error);
void through_close(struct through *through);
