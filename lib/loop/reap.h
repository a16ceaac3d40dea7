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

/*
 * Returns how long to wait before looking at the dying owners again. The wait starts short, since
 * most commands stop at once.
 */
int64_t reaper_pause(const struct reaper *reaper);

enum owner_state { OWNER_ALIVE, OWNER_DYING, OWNER_REAPED };

/*
 * In a transaction. If the owner is dead, stops its commands. Once none is left, the owner's work
 * is marked as orphaned and becomes ready, except that a script becomes interrupted. If the owner
 * was killed with only one message in flight, that message is charged a try. Messages that were in
 * flight together are not charged, but get a lower max_in_flight.
 */
enum owner_state reap_owner(struct reaper *reaper, struct journal *journal, int64_t owner);

/*
 * In a transaction: takes back the work of an owner that was never a process of this box, and
 * charges none of it.
 */
void reap_stranger(struct journal *journal, int64_t owner);

/* Outside a transaction: like reap_owner, but waits for the commands to stop, and commits. */
bool reap_and_wait(struct journal *journal, int64_t owner, enum owner_state *state,
                   struct error *error);

void reaper_release(struct reaper *reaper);
