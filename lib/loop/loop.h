/*
 * The one loop of mbox-put, mbox-sub, mbox-send, scope-run and compensate. It works in turns:
 *
 *     prepare    each consumer works out what its finished attempts mean, with no lock
 *     commit     one transaction publishes, settles and saves all that, and claims what is due
 *     start      the attempts that it recorded begin, and news is printed
 *     wait       for a command, a commit, new input, a signal or a time
 *
 * Its members are consumers, each of which works on one queue, and at most one producer, which is
 * a source of new messages. The producer reads between turns, and its batch joins the next commit.
 */
#pragma once

#include "base/progress.h"
#include "base/schedule.h"
#include "journal/purge.h"
#include "journal/sequence.h"
#include "loop/gate.h"
#include "loop/reap.h"
#include "process/keeper.h"
#include "publish/settings.h"
#include "publish/settle.h"

struct run_mode {
    bool wait;
    bool follow;
    bool fast_forward;
    int64_t duration;
    int64_t jobs;
};

extern const struct option_row run_mode_options[];

struct consumer;

struct consumer_type {
    /* In a transaction: the queue's settings or versions may have changed. */
    void (*configure)(struct consumer *consumer, const struct queue *queue);
    void (*prepare)(struct consumer *consumer);
    /* In the transaction, after the loop's parcel is stored. */
    void (*save)(struct consumer *consumer);
    /*
     * Returns how many messages of `work` the consumer could take now. If `work` is NULL, the
     * question is about any work.
     */
    int64_t (*room)(struct consumer *consumer, const struct work *work);
    /*
     * Takes work that is due, and updates its row. If the consumer keeps the work, it must copy it
     * and call consumer_hold.
     */
    void (*take)(struct consumer *consumer, struct work *work);
    void (*start)(struct consumer *consumer);
    /* Returns when the consumer next needs a turn, by clock_steady: 0 for now, or NEVER. */
    int64_t (*deadline)(struct consumer *consumer);
    /* The loop has ended, and its commands are about to be stopped. */
    void (*dismiss)(struct consumer *consumer);
    void (*release)(struct consumer *consumer);
    /* Optional. In the transaction, once every consumer has taken its work. */
    void (*claimed)(struct consumer *consumer);
};

/* The first member of a consumer's own struct. */
struct consumer {
    const struct consumer_type *type;
    struct loop *loop;
    int64_t queue;
    char *name;
    int64_t start; /* a copy of the queue's `start` */
    /* This run declared the queue, so it also takes the messages that stdin announces. */
    bool fresh;
    bool only_awaited;     /* it works only while an instance waits for one of its deliveries */
    bool foreign;          /* its work needs files that only other hosts have */
    int64_t only;          /* the ref of the only work to take, or 0 */
    struct policy policy;  /* has no unset fields; `configure` keeps it up to date */
    struct gate *gate;     /* limits its deliveries, or is NULL; also set by `configure` */
    int64_t max_instances; /* a flow's limit on live instances, or 0; also set by `configure` */
    const char *window; /* the hours in which it may take work, or NULL; also set by `configure` */
    int64_t opens;      /* when the window next opens, or 0 if this turn has not yet asked */
    /* Optional. It chooses the work that is offered, in place of the usual order. */
    void (*offer_due)(struct consumer *consumer);
    bool paced;        /* its rate holds back work so briefly that any run waits for it */
    bool crowded;      /* its work waits for places that other runs hold */
    bool has_steps;    /* it runs instances, which may stand in line at a gate */
    bool has_lines;    /* some of its instances may be standing in line now */
    int64_t vacancies; /* how many more instances may begin in this turn */
    int64_t chores;    /* the cost so far in this turn of work that it only expired or moved */
    bool is_ranked;    /* this turn has looked for priorities among its retries and timers */
    /* How many whole rows of ready work were taken by the last turn that took any. */
    size_t rows_taken;
    struct outage outage;
    bool probing; /* what is in flight is a probe of the outage */

    bool paused;      /* for a flow: no more of its steps are to start */
    int64_t commands; /* for a flow: how many commands it is running */
    int64_t held;     /* messages in flight */
    int64_t stalls;   /* commands in a row that could not be started */
    int64_t revived;  /* when its stalled work was last made ready, by clock_steady */
    int64_t due;      /* when its next retry or timer is, by clock_now */
    int64_t lapse;    /* when its next lease or unclaimed reply runs out, by clock_now */
    bool shared;      /* another live process runs some of its work */
    bool wanted;      /* it is not `only_awaited`, or an instance does wait for it */
};

/* The first member of a source. */
struct producer {
    /* Takes one batch, and gives it to loop_publish. */
    bool (*produce)(struct producer *producer, struct error *error);
    int64_t due; /* when it is to be called next, by clock_steady */
    bool ended;
    bool drains; /* it is still called after a stop signal, until it has ended */
};

/* New messages, and whatever must be committed along with them. */
struct publication {
    struct parcel *parcel;
    /* Optional. It runs first in the transaction, and calls the publication off by giving false. */
    bool (*store)(void *context);
    void *context;
    /*
     * Optional. Like `store`, but it runs after the parcel has been stored. It is not called if
     * storing the parcel is left to later slices.
     */
    bool (*check)(void *context);
    bool is_whole; /* never store the parcel in slices, however long the lock is then held */

    /* Results. */
    bool called_off;
    int64_t first; /* the id of the parcel's first message, if it has one */
};

/* A list of message ids, in which consecutive ids are kept as one range. Start with it zeroed. */
struct ranges {
    struct range {
        int64_t first, end;
    } * items; /* which the owner frees */
    size_t count;
};

static inline void ranges_add(struct ranges *ranges, int64_t id)
{
    if (ranges->count > 0 && ranges->items[ranges->count - 1].end == id)
        ranges->items[ranges->count - 1].end++;
    else
        *APPEND(ranges->items, ranges->count) = (struct range){id, id + 1};
}

struct loop {
    /* The caller sets the fields of this first group, and zeroes all the others. */
    struct journal *journal;
    struct run_mode mode;
    bool consumers_are_named; /* the user named the consumers, and so is told if one is foreign */
    bool reads_news;          /* read news from stdin, if that is a pipe */
    bool prints_news;         /* print news of what the loop publishes */
    bool quiet;               /* do not report retries, which need no person */
    /* Optional. In a transaction, whenever queues may have been declared. */
    void (*find_consumers)(struct loop *loop);
    /*
     * Optional. Called in a transaction, to ask whether the consumers have done what the run wants
     * of them. If they have, the run ends; or, if it has a producer, the consumers rest until the
     * producer has published more.
     */
    bool (*is_done)(struct loop *loop);
    /* Optional. After the commit of a publication, which the consumers then work on. */
    void (*published)(struct loop *loop, struct parcel *parcel);
    void *context;
    struct producer *producer; /* or NULL */
    /* When to give up reconnecting, by clock_steady. If 0, the mode alone sets the limit. */
    int64_t reconnect_until;

    /* For consumers. */
    struct supervisor supervisor;
    struct parcel *parcel;
    struct sequences sequences; /* the sequence numbers drawn for what the next turn stores */
    struct alerts alerts;
    struct buffer output; /* written to stdout after the commit that makes it true */
    bool stopping;        /* no new attempt is to be recorded */
    enum status status;
    struct error output_error; /* an error that ends the run, though the box is sound */

    struct consumer **consumers;
    size_t consumer_count;
    size_t turns;
    int64_t spent;       /* deliveries that were taken by the consumers that have been released */
    bool has_unfinished; /* at `generation`, the box had a change that was being made in slices */
    bool is_held_up;     /* a consumer has more to claim, which must wait for another turn */
    int64_t generation;  /* of the queues, when the consumers were last configured */
    struct isolation isolation;
    struct gate *gates;
    bool room_checked;
    bool short_of_room;
    bool woken;
    bool resting; /* the consumers have nothing to do for the producer */
    bool enrolled;
    bool dying; /* a dead owner's commands are being stopped */
    struct reaper reaper;
    struct auto_purge auto_purge;
    struct progress progress;
    int64_t taken;  /* how many messages this loop has taken in all */
    int64_t tidied; /* these three are by clock_steady */
    int64_t reap_at;
    int64_t stop_at;

    struct keeper keeper;
    struct watch bell;
    struct watch lifeline;
    struct news *news;
    struct buffer last_stall;
};

/* The loop then owns the consumer. */
void loop_add(struct loop *loop, struct consumer *consumer, const struct consumer_type *type,
              const struct queue *queue);
struct consumer *loop_consumer(const struct loop *loop, int64_t queue);

/* Runs until the mode says to stop, and releases the consumers. loop->status says how it went. */
bool loop_run(struct loop *loop, struct error *error);

/*
 * After loop_run has failed, under --follow: if that was for a lost connection, waits for a new
 * one. True once there is; the caller then adds its consumers again, and calls loop_run.
 */
bool loop_reconnect(struct loop *loop, struct error *error);

/* For a producer: takes a turn now, whose commit includes the publication. */
bool loop_publish(struct loop *loop, struct publication *publication, struct error *error);
/* Catches the stop signals and makes this process an owner, as a loop with consumers does anyway.
 */
bool loop_enrol(struct loop *loop, struct error *error);
bool loop_catch_signals(struct error *error);
/* For main(), after loop_run: closes the journal, tells of an error, and gives the exit status. */
int loop_exit(struct loop *loop, bool ok, const struct error *error);

/*
 * For loop.c, in its transaction: offers a consumer the work that is due, and notes when more will
 * be due.
 */
void claim_due(struct consumer *consumer);
/* For `offer_due`: offers up to `most` of some work's messages, and gives how many were taken. */
int64_t claim_offer(struct consumer *consumer, struct work *work, int64_t most);
/* Whether its hours, and the room on the disk, let a consumer begin anything now. */
bool claim_may_begin(struct consumer *consumer);
/* Makes ready the work whose leases have lapsed, and suspends unclaimed replies. */
void claim_expire(struct consumer *consumer);
/* Makes ready the work whose command could not be started. */
void claim_revive(struct consumer *consumer);

/*
 * consumer_hold counts work as in flight, and consumer_let_go stops counting it. The work's
 * `max_in_flight` and `since` must not change between the two calls.
 */
void consumer_hold(struct consumer *consumer, const struct work *work);
void consumer_let_go(struct consumer *consumer, const struct work *work);

/*
 * Records that a command could not be started. The consumer halts after several such failures in a
 * row, or at once if the failure is `certain` to happen again.
 */
void consumer_stall(struct consumer *consumer, const struct outcome *outcome, bool certain);
bool consumer_is_halted(const struct consumer *consumer);
/*
 * Loads a calendar from the consumer's settings. If the calendar's holidays cannot be read, the
 * consumer halts.
 */
bool consumer_load_schedule(struct consumer *consumer, const char *text, struct schedule *schedule,
                            struct arena *arena);

/* Makes the run end with this status, unless it has a worse one. */
void loop_fail(struct loop *loop, enum status status);
void loop_stop(struct loop *loop);

/*
 * For a process that is about to end: continues the automatic purge for a moment, so that a box
 * which only has short runs is still purged fast enough.
 */
void loop_finish_purge(struct auto_purge *auto_purge, struct journal *journal);
