/*
 * An instance of a flow, as data: a tree of threads. Nothing is ever replayed.
 *
 * Outside the write lock, instance.c moves the threads as far as they can go, and collects changes.
 * In the turn's transaction, save.c makes those changes and stores the state. Only then do the
 * steps that were recorded start. A thread that must read what it has just changed waits a turn.
 *
 * There is one exception. If a flow has a plain opening, a new instance goes as far as its first
 * step in the transaction that claims it, which spares it a commit.
 */
#pragma once

#include "flow/language/visits.h"
#include "flow/run/runner.h"
#include "flow/run/thread.h"
#include "journal/mail.h"
#include "journal/undo.h"
#include "undo/instance_type.h"

/* A message that is to be published, at once or when the atomic scope commits; or a statement. */
struct outgoing {
    enum outgoing_kind kind;
    struct datum *to; /* a port, a flow, a type, a database or a question's id */
    struct datum *type;
    struct datum *body;
    struct datum *with;
};

static inline bool outgoing_is_sql(const struct outgoing *item)
{
    return item->kind == OUTGOING_SQL || item->kind == OUTGOING_READ;
}

/* An instance's phase in the runner that holds it. */
enum instance_phase {
    PHASE_LIVE,
    PHASE_NEW,      /* it has yet to begin */
    PHASE_OPENING,  /* it is going to its first step, under the write lock */
    PHASE_ORPHANED, /* it has yet to recover from its last runner's death */
    PHASE_GONE,     /* it has been given back to the box */
};

struct instance_changes {
    struct change *first, **last;
    size_t count;
    bool of_records; /* some of them add or delete records */
    bool events_are_stored;
};

/* A copy of an instance's mail. Mail leaves the box only when a `struct change` removes it. */
struct instance_mail {
    struct mail *items;
    size_t count;
    struct arena arena;
    int64_t checked; /* when it was last read */
    bool unsorted;   /* there may be mail that no thread waits for */
    bool awaited;    /* some thread waits for mail */
};

/*
 * The stash is where an instance's large values are stored, each under a number. This tells the
 * values that are still needed from those that have been replaced.
 */
struct instance_stash {
    int64_t first_free; /* undo records may name the numbers below this; saved with the state */
    int64_t *packed;    /* the numbers that the state named when it was last packed */
    size_t count;
    bool has_grown; /* a whole new value has been stashed since the last sweep */
};

/* The questions that an instance has received, and not yet answered. */
struct instance_questions {
    int64_t *ids; /* oldest first */
    size_t count;
    int64_t request; /* the message that a `reply` with no `to` is for; stored only with `ids` */
};

/*
 * A statement whose id was changed by a migration after its step was tried. Its keys still come
 * from its old id.
 */
struct key_alias {
    int64_t version; /* as a ref in its flow's queue */
    int64_t id;
    int64_t key_id;
};

struct key_aliases {
    struct key_alias *items;
    size_t count;
};

/* What the runner uses to decide when to advance and save an instance. */
struct instance_schedule {
    int64_t wake;     /* by clock_now */
    int64_t advanced; /* the value of mail.checked when it was last advanced */
    int64_t looked;   /* when it was last advanced, by clock_steady */
    int64_t job_count;
    bool ready;         /* it can be advanced */
    bool queued;        /* it waits for room to run a step */
    bool wants_command; /* that step needs a place for a command, and not a worker */
    bool at_gate;       /* some thread has been turned away by its step's limits */
    bool has_new_job;
    bool dirty;
    bool progressed;
};

struct instance {
    struct engine *engine;
    struct consumer *consumer;
    struct work work;
    struct message message;
    struct arena arena; /* holds `work` and `message` */

    int64_t counter; /* of scopes, records, waits and stashed values */
    int64_t point;
    bool moved;  /* a statement has run since the last persistence point */
    bool rested; /* it has sat out a delay, so what it publishes starts a new chain of hops */
    int64_t hold;
    struct scopes remains; /* closed scopes with children that only compensate(1) can reach */
    struct datum *tail;    /* the stderr of the step that failed last */
    struct datum *only;    /* the scope that compensate(1) has named, if any */
    bool completed;        /* it has completed, though it may since have been told to compensate */
    struct thread *root;   /* NULL before it starts and after it ends */
    struct outgoing *outgoing;
    size_t outgoing_count;
    struct instance_questions questions;
    bool has_migrated;
    struct key_aliases aliases;
    struct visits visits;

    /* The rest is not stored. */
    struct thread *atomic;                /* the thread that is in an atomic scope */
    struct open_transaction *transaction; /* that scope's, from its first read on */
    int64_t trail_from; /* its next trail entry must not begin at a ref before this; see trail.c */
    enum instance_phase phase;
    enum work_status ending; /* WORK_RUNNING until it ends or is suspended */
    struct instance_changes changes;
    struct instance_mail mail;
    struct instance_schedule schedule;
    struct instance_stash stash;
    bool has_row;      /* it has its own row of work, and no longer shares one */
    bool skips_values; /* only its position is wanted, so unpacking looks up no value */
    bool found_damage; /* the expression that has just failed read a damaged value */
};

struct instance *instance_new(struct engine *engine, const struct work *work,
                              const struct message *message);
void instance_free(struct instance *instance);
void instance_begin(struct instance *instance, struct program *program);
void instance_end(struct instance *instance, enum work_status status, struct span reason);
void instance_tell(struct instance *instance, struct span text); /* on stderr, after the commit */
int64_t instance_count(struct instance *instance);               /* its counter's next number */
int64_t instance_hops(const struct instance *instance);          /* of what it publishes */

/*
 * Turns a message number, as in `struct send`, into an id. The loop's parcel must have been stored.
 */
int64_t instance_message_id(const struct instance *instance, int64_t message);

/*
 * Returns the number of a new persistence point. If no statement has run since the last point,
 * returns that point's number again.
 */
int64_t instance_point(struct instance *instance);

void instance_advance(struct instance *instance);
void instance_recover(struct instance *instance); /* from its runner's death */

/*
 * opening.c. A flow's opening is plain if it goes straight from its message to a `run`, and on the
 * way only picks values out of that message. Such an opening is unlikely to be slow or to kill its
 * runner. Returns that `run`, or NULL if the opening is not plain.
 */
const struct statement *opening_plain_step(const struct flow *flow);

/* save.c */
void instance_save(struct instance *instance);

/*
 * In a transaction, for an instance that no runner holds and whose waits or time-outs have changed:
 * puts its waits in the box, and sets when `work` is due. The caller then stores the instance and
 * the work.
 */
void instance_settle(struct instance *instance, struct work *work);

/*
 * trail.c. In the transaction, before the instances are saved: stores the routine events that they
 * may share.
 */
void trail_store_routine(struct engine *engine, struct instance *const *instances, size_t count);

/*
 * wait.c. In the transaction, before the instances are saved: reads in one go what saving them will
 * ask about their waits.
 */
void waits_foresee(struct journal *journal, struct instance *const *instances, size_t count);

/* state.c */
void state_pack(struct instance *instance, bool resident, struct buffer *to); /* emptied first */

/*
 * These return NULL on success. Otherwise they return a text that says what is damaged, and the
 * instance can only be freed.
 */
const char *state_unpack(struct instance *instance, struct span state);
const char *state_load(struct instance *instance, struct span state); /* with its mail */

/* wait.c */
void mail_load(struct instance *instance);
struct mail *mail_expected(const struct thread *thread); /* the first, or NULL */
void mail_settle(struct instance *instance, struct mail *mail, bool taken);

/* In a transaction: reads its mail, and gives back what no thread expects. */
void mail_sort(struct instance *instance);

/* What an instance collects as it moves, outside the write lock, for the turn's transaction. */
enum change_kind {
    CHANGE_EVENT,
    CHANGE_RECORD,
    CHANGE_UNRECORD,
    CHANGE_STASH,
    CHANGE_END_WAIT,
    CHANGE_TAKE_MAIL,
    CHANGE_RETURN_MAIL,
    CHANGE_RELEASE,
    CHANGE_ASK,   /* as CHANGE_RELEASE, for a send whose response is wanted */
    CHANGE_VOUCH, /* a person says that a send was delivered */
    CHANGE_NOTE_SEND,
    CHANGE_NOTE_CALL,
    CHANGE_CLOSE_QUESTION,
};

struct stashed {
    struct stash_piece piece;
    struct datum *datum; /* keeps the bytes */
};

struct change {
    enum change_kind kind;
    struct change *next;
    union {
        struct event event; /* its message is as in a `struct send` */
        struct undo_record record;
        struct stashed stash;
        struct wait wait;
        struct mail mail;
        int64_t question;
        int64_t version; /* as a ref in its flow's queue */
        struct {
            struct send send;
            int64_t scope;
        };
    };
};

/* Adds a change, for the caller to fill in. What the change points to must last for the turn. */
struct change *change_add(struct instance *instance, enum change_kind kind);

/* In the transaction, after the loop's parcel is stored: makes the changes, in order. */
void changes_apply(struct instance *instance);
void changes_drop(struct instance *instance);

/*
 * Appends a checksum of all that the buffer holds. Without one, damaged bytes might still unpack.
 */
void seal_add(struct buffer *bytes);

/*
 * Returns an unpacker for the bytes before the checksum. It is marked as damaged if the checksum
 * does not match.
 */
struct unpacker seal_open(struct span sealed);
