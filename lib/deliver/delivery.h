/* The consumer of subscriptions and ports: an attempt is a batch given to a sink. */
#pragma once

#include "loop/loop.h"
#include "sink/sink.h"

struct delivery_options {
    const struct sink *sink; /* mbox-sub's own; NULL for the port's destinations */
    int64_t jobs;
    int64_t most; /* messages to take in this run, or UNSET */
    int64_t lease;
    const char *publish; /* the type as which a command's output is published, or NULL */
    bool prints_outcomes;
    /*
     * Optional. Whether this process reports a message's NACK to its own caller. If it does, the
     * message is not suspended.
     */
    bool (*answers_for)(const struct loop *loop, int64_t id);
};

struct consumer *delivery_add(struct loop *loop, const struct queue *queue,
                              const struct delivery_options *options);

/* mbox-put --acked: the loop delivers what its source has published before it takes any more. */

/* Zero it, and set `name` and `suspends`. It must outlive the loop's run. */
struct acked {
    const char *name;
    /* The source does not keep its messages, so a NACKed one is suspended for a person. */
    bool suspends;
    int64_t port;
    struct ranges open; /* the messages whose outcome is not yet known, from `next` on */
    size_t next;
};

/*
 * Makes the loop run the port, sitting out retries, while any message that it has published is
 * neither delivered nor NACKed. A NACKed one is closed or suspended, and told to stderr, and the
 * run then ends with STATUS_ATTENTION. A duplicate has the outcome of the message that it repeats.
 */
void acked_join(struct acked *acked, struct loop *loop);
/* After the run: fails if it has left some message undelivered. Releases `acked`. */
bool acked_finish(struct acked *acked, const struct loop *loop, struct error *error);
