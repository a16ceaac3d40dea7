/*
 * What may be purged, and purging it. A chunk loses its bodies first, and later all the rest: its
 * row, its trail and its keys. An instance that has ended goes on its own.
 *
 * A chunk is needed while any of its messages
 *   - has work that is unsettled, or an instance that can still be compensated;
 *   - is pinned by such work, as a reply that an instance took, or as a corrected body; or
 *   - was published by such work, which may yet release it, print it or ask if it was delivered.
 * Nor does the last run of a recurring job that completed ever go.
 */
#pragma once

#include "base/clock.h"
#include "journal/chunk.h"
#include "journal/work.h"

/* Each includes those before it. */
enum purge_extent { PURGE_NOTHING, PURGE_BODIES, PURGE_ALL };

struct purge_totals {
    int64_t bodies;
    int64_t bytes;    /* in those bodies */
    int64_t messages; /* that are gone altogether */
    int64_t instances;
    int64_t kept; /* bodies that are old enough, but are needed or stand beside one that is */
};

/* Zero it, and set `journal`, `bodies`, `trail` and `thorough`. */
struct purge {
    struct journal *journal;
    int64_t bodies; /* a body may go if nothing has happened to it since this instant */
    int64_t trail;  /* the same for all the rest; it is no later than `bodies` */
    bool thorough;  /* look at every chunk, in case the clock was once set back */
    int64_t cursor; /* the first id of the last chunk that was looked at */
    bool ended;
    struct purge_totals totals;
};

/*
 * Moves the cursor over at most a page of chunks. True if it stopped at a chunk that is old enough
 * for a purge to consider, which is then in *chunk.
 */
bool purge_next(struct purge *purge, struct chunk *chunk, struct arena *arena);

/*
 * Gives how much of a chunk could be purged, and adds that to the totals. It changes nothing else.
 */
enum purge_extent purge_foresee(struct purge *purge, const struct chunk *chunk);

/* In a transaction, with a chunk that was read in it: purges what can go, up to `most`. */
void purge_chunk(struct purge *purge, const struct chunk *chunk, enum purge_extent most);

/*
 * In a transaction: purges a chunk's bodies with no checks. Its publisher knows they are not
 * needed.
 */
void purge_bodies(struct journal *journal, const struct chunk *chunk);

/* Whether a purge must keep some work however old it is, along with all that the work refers to. */
bool purge_spares(struct journal *journal, const struct work *work);

/*
 * In a transaction: deletes an instance that purge_spares does not protect, with its records,
 * values and names. Its trail stays.
 */
void purge_instance(struct journal *journal, struct work *work);

/* Forgets the files and rows that sources no longer hold. It makes its own transactions. */
void purge_sources(struct purge *purge);

/* How long a box keeps what is settled. NEVER is for ever. */
struct retention {
    int64_t bodies;
    int64_t trail; /* with keys, names and ended instances */
};

#define USUAL_RETENTION ((struct retention){30 * DAY, 400 * DAY})

struct retention retention_get(struct journal *journal);
void retention_set(struct journal *journal, struct retention retention);

/* Spells a duration of a retention exactly, so that it can be given again: 90d, or forever. */
const char *retention_period(int64_t duration, struct arena *arena);

/* A purge that begins now. A message's trail stays at least as long as its body. */
struct purge retention_purge(struct journal *journal, struct retention retention);

/*
 * The purge that ordinary runs share: rounds over the old chunks, a few milliseconds at a time,
 * with a rest between rounds. The box remembers how far the round has come, and what time it was,
 * by which a clock that has jumped is noticed. Failure sticks to the journal.
 */

/* How long one step may hold the write lock, give or take a chunk. */
enum { PURGE_STEP = 10 };

/* One process's state in the automatic purge. Zero it. Its times are by clock_steady. */
struct auto_purge {
    int64_t look;    /* nothing is done before this */
    int64_t wake;    /* when a process that has nothing else to do should call auto_purge_step */
    bool busy;       /* there is more to do now */
    bool has_purged; /* since it last emptied the log */
    bool shrinking;  /* the round is over, and only giving back the space is left */
};

/* Takes a step if one is due, in transactions of its own. If none is, it costs next to nothing. */
void auto_purge_step(struct auto_purge *auto_purge, struct journal *journal);

/*
 * After a purge: gives a little disk space back, or scrubs a blob. True if there may be more to do.
 */
bool purge_free_space(struct journal *journal);

/*
 * These two keep an erased secret out of a directory's files. After the first, what this process
 * deletes is overwritten. The second, outside a transaction, drops the log of earlier commits.
 */
void journal_overwrite_deleted(struct journal *journal);
void journal_empty_log(struct journal *journal);

/*
 * journal_empty_log for a caller that is in a transaction. It is done when the journal is closed.
 */
void journal_empty_log_later(struct journal *journal);

/* Whether the clock can be believed: it has not lately been seen to jump. */
bool purge_believes_clock(struct journal *journal);

/*
 * In a transaction: makes a round of the automatic purge due at once, if the clock is believed.
 * With `vouch`, the caller says that the clock is right, which ends any doubt about it.
 */
void auto_purge_renew(struct journal *journal, bool vouch);
