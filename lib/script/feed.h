/*
 * A scope's stdin, given again to each attempt. A file is rewound. From a pipe, what an attempt has
 * read is kept, and no more than that is ever taken: the rest is still there for the next command
 * of a `while read` loop. Anything else, such as a terminal, is just passed on.
 */
#pragma once

#include "base/events.h"
#include "base/spill.h"

struct feed {
    enum { FEED_DIRECT, FEED_FILE, FEED_PIPE } kind;
    int64_t start;
    struct spill kept;
    struct events *events;
    struct watch watch;
    int ends[2];
    int64_t replayed;
    size_t lent; /* bytes that the attempt has been shown, and that are still in stdin */
    struct error error;
};

/* Without `repeats`, stdin is always passed on as it is. */
void feed_open(struct feed *feed, bool repeats, const char *directory);

/* Gives an attempt's stdin, or -1. The feed keeps it open. */
int feed_begin(struct feed *feed, struct events *events, struct error *error);
bool feed_end(struct feed *feed, struct error *error);
void feed_close(struct feed *feed);
