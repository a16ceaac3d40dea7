/*
 * Why each paused instance of a flow was paused, and by which process.
 *
 * A paused instance rests among all those that wait, so these notes are how it is found again: when
 * the tool that paused it was killed before it could act, or when a person has forgotten it. A note
 * counts only while its instance is live and halt_is_asked. A script needs none, since a pause
 * interrupts it, and that is a finding already.
 */
#pragma once

#include "journal/work.h"

struct pause_note {
    int64_t ref;
    enum pause_purpose purpose;
    int64_t owner; /* the process that is to carry out the purpose */
    int64_t at;
};

/*
 * Call it in the transaction that pauses the instance. This process must be an owner, unless the
 * purpose is only to leave the instance paused.
 */
void pause_note_put(struct journal *journal, int64_t ref, enum pause_purpose purpose);

/* In a transaction. The instance need not have a note. */
void pause_note_forget(struct journal *journal, int64_t ref);

/* Moves to the next note after note->ref, in any queue. */
bool pause_note_next(struct journal *journal, struct pause_note *note);
