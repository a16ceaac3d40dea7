/* mbox-put --acked: the loop delivers what its source has published before it takes any more. */
#pragma once

#include "loop/loop.h"

/* Zero it, and name the port. It must outlive the loop's run. */
struct acked {
    const char *name;
    int64_t port;
    struct ranges open; /* the messages whose outcome is not yet known, from `next` on */
    size_t next;
};

/*
 * Makes the loop run the port, sitting out retries, while any message that it has published is
 * neither delivered nor NACKed. A NACKed one is closed and told to stderr, and the run then ends
 * with STATUS_ATTENTION. A duplicate has the outcome of the message that it repeats.
 */
void acked_join(struct acked *acked, struct loop *loop);
/* After the run: fails if it has left some message undelivered. Releases `acked`. */
bool acked_finish(struct acked *acked, const struct loop *loop, struct error *error);
