/* Finding all the processes of a command, and stopping those that a dead owner has left. */
#pragma once

#include "journal/owner.h"

/* The variable by which the processes of a foreground command are known. It holds their owner. */
#define FAMILY_MARK "SAGABOX_MARK=%016" PRIx64

/*
 * With no mark, a family is the process group of its head. With one, it is the head, all that have
 * inherited the mark, and the descendants of those. It never includes this process.
 */
struct family {
    pid_t head, session;
    int64_t born; /* no earlier than the head, by clock_steady */
    int64_t mark;
};

/* Sends them all a signal, which may be 0. False if none lives. */
bool family_signal(const struct family *family, int signal);

/*
 * Stops a dead owner's commands, which it has known of since `noticed` by clock_steady: TERM, then
 * KILL. Call it again until it is true, when none is left.
 */
bool orphans_stop(struct journal *journal, int64_t owner, int64_t noticed, bool *warned);

/* Clears away what dead owners have left, once none of their work or commands still runs. */
void orphans_sweep(struct journal *journal);
