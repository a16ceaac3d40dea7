/*
 * Work is a run of unsettled deliveries, or one instance. A settled delivery has no row.
 *
 * Work with a key has n = 1 and stands in that key's line, where only the oldest is not blocked.
 * Only its owner changes running work. Text and bytes that are read go in the caller's arena.
 */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"
#include "value/message.h"

#define WORK_RESTORED_CAUSE "it may have happened after the backup that this box was restored from"

struct work {
    int64_t ref; /* of its first message */
    int64_t n;
    enum work_status status;
    unsigned flags;
    int64_t due;
    int64_t since; /* when it got this status */
    int64_t owner;
    int64_t attempts;     /* how many were started */
    int64_t tries;        /* how many failures were charged */
    int64_t outage_tries; /* how often in a row the other side was unavailable */
    int64_t outage_since; /* since when */
    int64_t
        max_in_flight;  /* the most messages that may be in flight with it, itself counted; or 0 */
    int64_t epoch;      /* changes when it becomes other work, so that its key does too */
    int64_t substitute; /* the message whose body replaces its own, or 0 */
    int64_t waiter;     /* the instance that waits for its outcome, or 0 */
    int64_t version;    /* of an instance's flow */
    int64_t undone;     /* how many of an instance's compensations ran */
    int64_t arrived;    /* a reply: when it arrived, or will arrive if it is delayed */
    int64_t priority;
    int64_t rank; /* of ready work, as it was read; only work_next_with uses it */
    struct span key;
    struct span reply_keys; /* a reply: the keys that it may be waited for on, packed as spans */
    enum cause cause;       /* what kind of trouble `reason` tells of; stored only with a reason */
    struct span reason;
    struct span stderr_tail;
    /* The row's packed record. Use the name that fits the kind of work. */
    union {
        struct span state;   /* a flow's instance: its saved state */
        struct span call;    /* a script's instance: its command line */
        struct span reading; /* a refused input: the options that it was read with */
        struct span draft;   /* a delivery: its destination, once it is prepared there */
    };
};

/* Ready work goes by rank, lowest first: by priority, and then instances before new messages. */
static inline int64_t work_rank(const struct work *work)
{
    return -2 * work->priority - (work->flags & WORK_INSTANCE ? 1 : 0);
}

static inline enum record_layout work_layout(const struct work *work)
{
    if (ref_queue(work->ref) == QUEUE_REFUSED)
        return LAYOUT_OPTIONS;
    if (ref_queue(work->ref) == QUEUE_SCRIPTS)
        return LAYOUT_SCRIPT_CALL;
    return work->flags & WORK_INSTANCE ? LAYOUT_INSTANCE : LAYOUT_DELIVERY;
}

/* The messages of some work, as messages_read gives them, but with a substitute's body. */
struct message *work_messages(struct journal *journal, const struct work *work,
                              struct arena *arena);

/* Whether the file that holds its bodies is missing or cut short. If so, the error names it. */
bool work_body_is_lost(struct journal *journal, const struct work *work, struct error *error);

/* The same as work_messages, but no body is read until it is asked for. */
struct message *work_messages_unread(struct journal *journal, const struct work *work,
                                     struct arena *arena);

/* When its messages expire, or NEVER. */
int64_t work_expiry(struct journal *journal, const struct work *work);

/*
 * In a transaction. Work that has a draft at its destination no longer expires, and is finished as
 * it was begun.
 */
static inline bool work_has_expired(struct journal *journal, const struct work *work)
{
    return (work->flags & WORK_EXPIRES) && work->draft.size == 0 &&
           work_expiry(journal, work) <= journal_time(journal);
}

/* The same work, with its text and bytes in this arena. */
struct work work_copy(const struct work *work, struct arena *arena);

/* The work that covers a ref. */
bool work_find(struct journal *journal, int64_t ref, struct work *work, struct arena *arena);

/* A queue's first work that starts after the ref `after`, which may be 0. */
bool work_next(struct journal *journal, int64_t queue, int64_t after, struct work *work,
               struct arena *arena);

/*
 * The next of a queue's work with a status, ordered by `due` or rank, and then by ref. It goes on
 * from *work, which is zeroed at first. If work->ref is INT64_MAX, it skips to the next `due` or
 * rank.
 */
bool work_next_with(struct journal *journal, int64_t queue, enum work_status status,
                    struct work *work, struct arena *arena);

/* The first `most` in that order. Gives how many there were. */
size_t work_first_with(struct journal *journal, int64_t queue, enum work_status status,
                       struct work *works, size_t most, struct arena *arena);

/*
 * The first tells whether any pending work that is due has a priority. The second finds the first
 * such work with a given status.
 */
bool work_has_priorities(struct journal *journal, int64_t queue);
bool work_first_with_priority(struct journal *journal, int64_t queue, enum work_status status,
                              struct work *work, struct arena *arena);

/* How many messages have a status in a queue, and the oldest `since` among them. */
int64_t work_count(struct journal *journal, int64_t queue, enum work_status status,
                   int64_t *oldest);

/* The next owner after `after` that runs work in a queue, or in any if that is 0; or else 0. */
int64_t work_next_owner(struct journal *journal, int64_t queue, int64_t after);

/* Whether an instance waits for some delivery in this queue. */
bool work_is_awaited(struct journal *journal, int64_t queue);

/* Whether an instance that has not ended runs this version of a flow. */
bool work_has_version(struct journal *journal, int64_t queue, int64_t version);

struct version_count {
    int64_t version;
    int64_t count;
};

/* How many instances that have not ended run each version, oldest first. The caller frees them. */
size_t work_count_versions(struct journal *journal, int64_t queue, struct version_count **counts);

/* Gives work a status, from now. */
void work_set(struct journal *journal, struct work *work, enum work_status status, int64_t due);

/* Makes an instance ready, if it is waiting or retrying. */
void work_wake(struct journal *journal, int64_t instance);

/* Adds new, untried work to its key's line, by age: ready, waiting if it has a `due`, or blocked.
 */
void work_enqueue(struct journal *journal, struct work *work);

/* Adds or replaces a row as it is. Work that has ended must leave its line first. */
void work_insert(struct journal *journal, const struct work *work);
void work_update(struct journal *journal, const struct work *work);

/*
 * Stores just what a claim changes, and so leaves most indexes alone: all that work_set and
 * work_explain set, and `flags`, `attempts`, `outage_since`, `max_in_flight`, `stderr_tail` and
 * `reply_keys`.
 */
void work_update_claimed(struct journal *journal, const struct work *work);

/*
 * Stores just `state`, `flags`, `tries`, `max_in_flight`, `version` and `undone`, of work that this
 * process runs. That changes no index.
 */
void work_update_running(struct journal *journal, const struct work *work);

/* Makes this process the owner of running work whose owner has died. */
void work_take_over(struct journal *journal, struct work *work);

/*
 * Takes work out of its key's line, and unblocks the next there. The caller then updates or deletes
 * the work.
 */
void work_leave_line(struct journal *journal, struct work *work);

/* Settles work by deleting its row, and unblocks the next work in its key's line. */
void work_delete(struct journal *journal, struct work *work);

/* Cuts a row so that *work is `n` messages from `ref`. The other messages get rows of their own. */
void work_narrow(struct journal *journal, struct work *work, int64_t ref, int64_t n);

/*
 * Call it as this process ends. The leases that it holds in a queue then last until `due`, and the
 * retrying work there of which it is still the `owner` becomes ready.
 */
void work_leave_leases(struct journal *journal, int64_t queue, int64_t due);

/*
 * Makes retries and leases due now if they were set at a time that is still in the future, as
 * happens when the clock has been set back.
 */
void work_mend_retries(struct journal *journal, int64_t queue);

/* Puts work in the line of a key, by age, and stores it. */
void work_join_line(struct journal *journal, struct work *work, struct span key);

/* Whether an instance that has begun could be the head of a key's line. */
bool work_can_lead(struct journal *journal, int64_t ref, struct span key);

/*
 * Once work_can_lead is true: moves work to the head of that key's line, or out of any line if the
 * key is empty, and stores it.
 */
void work_lead_line(struct journal *journal, struct work *work, struct span key);

/*
 * Sets known[i] for each of a chunk's `n` messages, from `ref`, that the ref's queue has or once
 * had, unless the queue has given it back.
 */
void work_mark_known(struct journal *journal, int64_t ref, int64_t n, bool *known);

/* Refs as people write them: a message (17), a delivery (17@billing) or an instance (order/17). */

/* The label of the first message of some work. A script's instance has the script's name. */
void label_add(struct journal *journal, struct buffer *to, int64_t ref, bool instance);
const char *label_of(struct journal *journal, const struct work *work, struct arena *arena);

/* Fails with STATUS_MISSING if the text is no label, or names no queue or script. */
bool label_parse(struct journal *journal, const char *text, int64_t *ref, struct error *error);

/* Questions about many rows at once, for the listings. */

/* How much of a queue's work has each status. */
struct tally {
    int64_t instances[WORK_STATUSES];
    int64_t messages[WORK_STATUSES]; /* in the other rows */
};

/*
 * Takes the same time however much work there is. Call it after journal_begin_reading, so that the
 * sums agree with each other.
 */
struct tally tally_work(struct journal *journal, int64_t queue);

/* How many of a flow's instances have begun, or are beginning, and have not ended. */
int64_t tally_live(struct journal *journal, int64_t queue);

/* How many of a queue's delayed messages are due by now. */
int64_t tally_ripe(struct journal *journal, int64_t queue);

/* The earliest `since` among the work with a status that is first in line; or 0. */
int64_t tally_oldest(struct journal *journal, int64_t queue, enum work_status status);

/*
 * These move *queue, which starts at -1, to the next queue that has work, or a trail, for some
 * message from `first` and before `end`.
 */
bool tally_next_with_work(struct journal *journal, int64_t *queue, int64_t first, int64_t end);
bool tally_next_with_trail(struct journal *journal, int64_t *queue, int64_t first, int64_t end);

/* When the newest message of a type was stored, or 0. */
int64_t tally_last_of_type(struct journal *journal, struct span type);
