/* Finding all the processes of a command, and stopping those that a dead owner has left. */
#pragma once

#include "journal/owner.h"

/* The variable by which the processes of a foreground command are known. It holds their owner. */
#define FAMILY_MARK "SAGABOX_MARK=%016" PRIx64

/*
 * A family is the processes of one command. With no `mark`, it is the process group of `head`. With
 * a mark, it is the head, every process that has inherited the mark, and the descendants of those.
 * It never includes this process.
 */
struct family {
    pid_t head, session;
    int64_t born; /* by clock_steady; the head began no later than this */
    int64_t mark;
};

/* Sends a signal, which may be 0, to every process of a family. False if none of them is alive. */
bool family_signal(const struct family *family, int signal);

/*
 * Stops a dead owner's commands: TERM, then KILL. `noticed` is when the caller found the owner
 * dead, by clock_steady. Call it again until it is true, which means that no command is left.
 */
bool orphans_stop(struct journal *journal, int64_t owner, int64_t noticed, bool *warned);

/* Clears away what dead owners have left, once none of their work or commands still runs. */
void orphans_sweep(struct journal *journal);
