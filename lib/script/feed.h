/*
 * A scope's stdin. What the command reads from a file or a pipe is measured, so that a later run
 * can tell whether it is offered the same bytes. Those bytes are also given again to each attempt.
 * No more is ever taken from a pipe than the command has read, so the rest is still there for the
 * next command of a `while read` loop. Any other stdin, such as a terminal, is only passed on.
 */
#pragma once

#include "base/events.h"
#include "base/spill.h"
#include "script/state.h"

#include <sha2.h>

struct feed {
    enum { FEED_DIRECT, FEED_FILE, FEED_PIPE } kind;
    bool repeats;
    int64_t identity; /* the inode of the stdin that the command is given, or 0 */
    int64_t start;    /* the position in a file at which reading began */
    int probe;        /* an empty file that stands in for a stdin which has ended; or -1 */

    /* The rest are for a pipe. */
    struct spill kept; /* what has been taken, if there may be another attempt */
    int64_t taken;
    SHA2_CTX digest;
    bool ended;
    struct events *events;
    struct watch watch;
    int ends[2];
    int64_t replayed;
    size_t lent; /* bytes that were copied to the attempt's pipe, but are still in stdin */
    struct error error;
};

void feed_open(struct feed *feed, bool repeats, const char *directory);
void feed_close(struct feed *feed);

/* Gives an attempt's stdin, or -1. The feed keeps it open until feed_end. */
int feed_begin(struct feed *feed, struct events *events, struct error *error);
bool feed_end(struct feed *feed, struct error *error);

/*
 * For feed_measure and feed_retrace, `inherited` means that stdin is the whole job's, and was not
 * given to this step in particular.
 */

/* Describes what the attempts have read. */
bool feed_measure(struct feed *feed, bool inherited, struct script_input *input,
                  struct arena *arena, struct error *error);

/*
 * In place of a command that is skipped: takes from stdin what that command took, and describes it.
 * The digests are equal only if the command would have read the same bytes.
 */
bool feed_retrace(struct feed *feed, bool inherited, const struct script_input *before,
                  struct script_input *input, struct arena *arena, struct error *error);
