/*
 * A parcel is messages on their way into the box, which one commit publishes: all or none.
 *
 *     parcel_add ...; parcel_prepare;                  any size, in little memory, with no lock
 *     journal_begin; parcel_store; journal_commit;     the caller may commit more along with it
 *     parcel_announce; parcel_reset
 *
 * After a failure, a parcel can only be rolled back, reset or freed.
 */
#pragma once

#include "journal/journal.h"
#include "value/message.h"

/* An archive's member that is stored only so that it is not lost. It is no news to anyone. */
#define TYPE_LEFT_OUT "sagabox.left-out"

struct parcel;

struct new_message {
    /*
     * The message's type, key, format, columns, body, both kinds of props, record, line, cause,
     * hops, asker and question are used. Neighbours that differ only in key, format, body,
     * own_props, line, cause, asker and question, and have consecutive records or none, are stored
     * as one block, which is far quicker.
     */
    struct message message;
    struct span port; /* it goes to this queue alone, which must exist */
    struct span user; /* who puts it, as journal/user.h has it; or empty */
    int64_t delay;
    int64_t priority;
    int64_t expires; /* how long it may wait once it is due; or 0 */
    bool held;       /* it goes nowhere: the caller sees to its deliveries */
    bool optional;   /* a notice: it is left out unless a queue names its type */

    /* A refused input is stored, and suspended with this reason instead of being routed. */
    struct span refusal;
    struct span refusal_options; /* the `state` of its work */
};

struct parcel *parcel_new(struct journal *journal);
void parcel_free(struct parcel *parcel);

/* Lets the parcel use the disk space that is kept for settling, as the puts of an attempt may. */
void parcel_use_reserve(struct parcel *parcel);

/*
 * If this process is in a script's long-running scope, a message that an earlier run of the scope
 * has published counts as a duplicate.
 */
void parcel_skip_repeats(struct parcel *parcel);

/* The check of the limit `hops` that parcel_add makes. */
bool parcel_check_hops(int64_t hops, struct error *error);

/* Empties it. Unless it was committed, what it wrote is removed. */
void parcel_reset(struct parcel *parcel);

/* How many messages it holds, and how many bytes their bodies have. */
int64_t parcel_count(const struct parcel *parcel);
int64_t parcel_size(const struct parcel *parcel);

/*
 * Copies a message in; its index is the parcel_count from before. Fails with STATUS_ATTENTION
 * past the limit `body` or `hops`, and with STATUS_LATER when the disk is short of room.
 */
bool parcel_add(struct parcel *parcel, const struct new_message *added, struct error *error);

/*
 * A body can also be streamed in. parcel_written is a view of it, valid until the parcel next
 * changes; parcel_add_written then adds the message, with that body in place of its own.
 */
bool parcel_write(struct parcel *parcel, struct span bytes, struct error *error);
bool parcel_written(struct parcel *parcel, struct body *body, struct error *error);
bool parcel_add_written(struct parcel *parcel, const struct new_message *added,
                        struct error *error);
/* Forgets what was written for a message that has not been added. */
void parcel_forget_written(struct parcel *parcel);

/*
 * The messages that follow come from one file, and get the id of the first as their `input`; or,
 * for a stream that an earlier commit began, they get `input`, if it is not 0.
 */
void parcel_begin_input(struct parcel *parcel, int64_t input);

/* The messages since the input began, or since the last such call, get this as `records`. */
void parcel_count_records(struct parcel *parcel, int64_t records);

/* The messages that follow belong to no input. */
void parcel_end_input(struct parcel *parcel);

/* Forgets all that was added or written since parcel_begin_input, and begins the input again. */
void parcel_roll_back_input(struct parcel *parcel);

/* Syncs large bodies and routes the messages, so that little is left to do under the lock. */
bool parcel_prepare(struct parcel *parcel, struct error *error);

/* Call it in a transaction, after parcel_prepare. A failure sticks to the journal. */
void parcel_store(struct parcel *parcel);

/* For journal_foresee, with the journal as its context: what parcel_store reads first. */
void parcel_foresee(void *journal);

/* Once it is stored: the id of the message with an index, unless that was a duplicate. */
int64_t parcel_id(const struct parcel *parcel, int64_t index);

/* What became of a message: it has this id, or is a duplicate of the one that has. */
struct stored {
    int64_t id;
    struct span type;
    bool duplicate;
    int64_t index; /* in the parcel */
};

/*
 * Once it is stored: visits, in order, all but what was refused or left out, for as long as `visit`
 * is true.
 */
bool parcel_visit(struct parcel *parcel, bool (*visit)(void *context, const struct stored *stored),
                  void *context);

/*
 * In the transaction that has stored it: whether each new message went to an instance that was
 * waiting for it. Duplicates and refused inputs do not count.
 */
bool parcel_is_awaited(struct parcel *parcel);

/*
 * After the commit: writes news to `fd`, unless that is -1 or its reader has gone, and tells stderr
 * of each message that was refused or suspended. Their number is added to *suspended.
 */
bool parcel_announce(struct parcel *parcel, int fd, int64_t *suspended, struct error *error);

/* Writes its messages to a file, from which parcel_import adds them to another parcel. */
bool parcel_export(struct parcel *parcel, int fd, struct error *error);

/* The imported messages get this cause and, unless they are delayed, these hops. */
bool parcel_import(struct parcel *parcel, const struct body *exported, int64_t cause, int64_t hops,
                   struct error *error);
