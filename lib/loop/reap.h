/* Taking back the work of processes that have died. */
#pragma once

#include "journal/journal.h"

/* The dead owners whose commands are being stopped. Zero it. */
struct reaper {
    struct corpse *corpses;
    size_t count;
    bool has_reaped;
};

/* The longest wait before another look at an owner that is dying. */
enum { REAP_AGAIN = 5 };

/* The wait before the next such look. It starts short, since most commands stop at once. */
int64_t reaper_pause(const struct reaper *reaper);

enum owner_state { OWNER_ALIVE, OWNER_DYING, OWNER_REAPED };

/*
 * In a transaction. If the owner is dead, stops its commands; once none is left, its work becomes
 * ready and orphaned, or a script's interrupted. A message that it had alone in flight is charged.
 * Those that were in flight together are not, but will have less max_in_flight.
 */
enum owner_state reap_owner(struct reaper *reaper, struct journal *journal, int64_t owner);

/* In a transaction: the same, uncharged, for an owner that was never a process of this box. */
void reap_stranger(struct journal *journal, int64_t owner);

/* Outside a transaction: the same, but it waits for the commands to stop, and commits. */
bool reap_and_wait(struct journal *journal, int64_t owner, enum owner_state *state,
                   struct error *error);

void reaper_release(struct reaper *reaper);
