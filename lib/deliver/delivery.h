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
    /* Optional. Whether this process reports a message's NACK, which is then not suspended. */
    bool (*answers_for)(const struct loop *loop, int64_t id);
};

struct consumer *delivery_add(struct loop *loop, const struct queue *queue,
                              const struct delivery_options *options);
