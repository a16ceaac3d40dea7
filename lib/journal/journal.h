/*
 * The journal is the only way to stored state. This header opens it and brackets its commits; the
 * others in this folder each cover a table.
 *
 * A caller collects its changes in memory, then makes them between journal_begin and
 * journal_commit, which hold the box's one write lock: nothing slow belongs between the two.
 * Functions that only read may be called at any time.
 *
 * Failure sticks. After one, reads find nothing and writes do nothing, until journal_commit or
 * journal_check reports it. So nothing that was decided on a failed read is ever committed.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct journal;

/*
 * A ref names a message in a queue: a delivery, or in a flow's queue the instance that the message
 * activated. In queue 0 it is the message itself. The refs of a run of messages are consecutive.
 */
enum { REF_MESSAGE_BITS = 40 };

#define REF_LAST_MESSAGE ((INT64_C(1) << REF_MESSAGE_BITS) - 1)

static inline int64_t ref_make(int64_t queue, int64_t message)
{
    return queue << REF_MESSAGE_BITS | message;
}

static inline int64_t ref_queue(int64_t ref)
{
    return ref >> REF_MESSAGE_BITS;
}

static inline int64_t ref_message(int64_t ref)
{
    return ref & REF_LAST_MESSAGE;
}

/* Unless the access says otherwise, a missing box reads as empty, and an older one is refused. */
enum journal_access {
    JOURNAL_EXISTING, /* for looking */
    JOURNAL_CHANGE,   /* an older box in a directory is upgraded */
    JOURNAL_CREATE,   /* the same, and a missing box is made */
    JOURNAL_SHARE,    /* JOURNAL_CREATE, but small commits may go through a committer */
    JOURNAL_UPGRADE,  /* an older box of either kind is upgraded */
};

/* The URL or absolute path of `box`, else of $SAGABOX, else of the default box. */
const char *journal_locate(const char *box, struct arena *arena, struct error *error);

/* `box` is as for journal_locate. A box in a newer format is refused. */
struct journal *journal_open(const char *box, enum journal_access access, struct error *error);

/* Gives up what this process owns. NULL is allowed. */
void journal_close(struct journal *journal);

/* False for a missing box, which reads as an empty one. */
bool journal_exists(const struct journal *journal);

/* The box's name in news and envelopes: its path with no links, or its URL with no password. */
const char *journal_box(const struct journal *journal);

/*
 * What follows a tool's name in a command that is printed for a person to paste: " -b BOX", quoted
 * for a shell; or "" if the person's shell would find this box anyway.
 */
const char *journal_box_option(struct journal *journal);

/* What to give a command as $SAGABOX. It may hold a password, so it is never shown or stored. */
const char *journal_address(const struct journal *journal);

/*
 * A word of a command line as it may be shown. If the word ends in the box's address, which may
 * hold a password, that part is replaced by the box's name.
 */
const char *journal_conceal(const struct journal *journal, const char *word, struct arena *arena);

/* A directory on this host for scratch files. */
const char *journal_scratch(const struct journal *journal);

/* Fails if someone other than this user or root can write the box, and so choose its commands. */
bool journal_check_trust(struct journal *journal, struct error *error);

/* Fails with STATUS_LATER if `size` more bytes would eat into the room kept for settling. */
bool journal_check_room(struct journal *journal, int64_t size, struct error *error);

/*
 * The same for work on what the box already has. That may use three quarters of the reserve, so a
 * backlog which has filled the disk can drain. The rest is for its last commits, and for a purge.
 */
bool journal_check_room_to_drain(struct journal *journal, int64_t size, struct error *error);

/* Whether this is one of the box's own files, which the process must not open a second time. */
bool journal_owns_file(struct journal *journal, const char *path);

void journal_begin(struct journal *journal);

/*
 * True once everything since journal_begin is durable. False means that none of it happened, with
 * two exceptions. If the connection was lost during the commit, the error says so, and the commit
 * may have happened. If this process is an owner, whoever takes over its work will see what did
 * happen.
 */
bool journal_commit(struct journal *journal, struct error *error);
void journal_rollback(struct journal *journal);

/* When the last journal_begin got the lock: the time of all that its commit records. */
int64_t journal_time(const struct journal *journal);

/* Reads between these two see one state of the box. Keep them brief: they hold back the WAL. */
void journal_begin_reading(struct journal *journal);
void journal_end_reading(struct journal *journal);

/*
 * Just before journal_begin: names what that transaction will read, so that a committer can answer
 * it all along with the lock. Each round trip under the lock would hold up every other writer.
 * `reads` is called only for a committer's client, and its reads find nothing.
 */
void journal_foresee(struct journal *journal, void (*reads)(void *context), void *context);

/*
 * Stops using a committer (JOURNAL_SHARE), which would slow a large transaction. Call it outside a
 * transaction, before such a one.
 */
void journal_work_alone(struct journal *journal);

/* These two are for process/keeper.h and its helper. db/db.h describes them. */
int journal_listen_for_knocks(struct journal *journal);
void journal_serve(const char *box, int lifeline);

/* Waits for any commit that a process which has just died had sent to a server. */
void journal_catch_up(struct journal *journal);

/* Whether all has gone well so far. */
bool journal_check(struct journal *journal, struct error *error);

/* Makes the journal fail with this error, unless it has failed already. */
void journal_fail(struct journal *journal, const struct error *error);

/* Makes the journal fail, saying that `what` is stored but cannot be understood. */
void journal_damaged(struct journal *journal, const char *what);

/*
 * A descriptor that becomes readable when another process commits or ends, and stays so until
 * this one next commits. -1 on failure. Closing one is slow, so only a tool that waits asks for it.
 */
int journal_watch(struct journal *journal, struct error *error);

/*
 * Outside a transaction: silences the descriptor of journal_watch as a commit would, for a process
 * that only reads. A read that follows sees every commit that had made the descriptor readable. For
 * a box in a directory, this waits for no writer.
 */
bool journal_hush(struct journal *journal, struct error *error);

/*
 * A descriptor that becomes readable when the connection to the box ends, or -1 if there is none
 * to lose. This process is then an owner no more, and journal_probe fails.
 */
int journal_lifeline(struct journal *journal);
bool journal_probe(struct journal *journal, struct error *error);

/* Whether the journal failed by losing its connection. If so, this gives up what it owned. */
bool journal_resign_if_lost(struct journal *journal);

/*
 * After journal_resign_if_lost: tries once to make a new connection. It fails with STATUS_LATER if
 * a later try might succeed.
 */
bool journal_reconnect(struct journal *journal, struct error *error);

/*
 * Appends a line for each fault in the database's files, or in what the tables promise each other,
 * up to a hundred of each kind. Others may write meanwhile. If the box cannot be read, it fails.
 */
void journal_verify(struct journal *journal, struct buffer *faults);
