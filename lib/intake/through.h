/* The stage of --through: a shell command's output, which ends only if the command succeeds. */
#pragma once

#include "intake/child.h"
#include "intake/reading.h"

struct through {
    struct stream stream;
    struct child child;
};

/* The command gets `fd` as its stdin. If this succeeds, the caller calls through_close. */
bool through_start(struct through *through, const struct reading *reading, int fd,
                   struct error *error);
void through_close(struct through *through);
