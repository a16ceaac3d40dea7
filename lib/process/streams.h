/* A running command's stdout and stderr, read as they come. Its stderr passes on to ours. */
#pragma once

#include "base/events.h"

struct streams {
    struct events *events;
    void (*heard)(void *context, struct span bytes); /* on stdout */
    void *context;
    struct watch out, err;
    struct buffer tail; /* the last of stderr, which the owner releases */
};

void streams_init(struct streams *streams, struct events *events,
                  void (*heard)(void *context, struct span bytes), void *context);

/* These give the command's end of a pipe, which the caller closes; or -1. */
int streams_open_out(struct streams *streams);
int streams_open_err(struct streams *streams);

/* The command then finds that its reader has gone. */
void streams_close_out(struct streams *streams);

/* Once it has ended: reads what it left, and closes both. */
void streams_finish(struct streams *streams);
