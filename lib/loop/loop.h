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
    /* How many messages of this work it could take now; of any work, if that is NULL. */
    int64_t (*room)(struct consumer *consumer, const struct work *work);
    /* Takes work that is due, and updates its row. What it keeps, it copies and loop_holds. */
    void (*take)(struct consumer *consumer, struct work *work);
    void (*start)(struct consumer *consumer);
    /* Gives when it next needs a turn, by clock_steady: 0 for now, or NEVER. */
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
    int64_t start;         /* the queue's */
    bool fresh;            /* this run declared it, so it also takes what stdin announces */
    bool only_awaited;     /* it works only while an instance waits for one of its deliveries */
    bool foreign;          /* its work needs files that only other hosts have */
    int64_t only;          /* the ref of the only work to take, or 0 */
    struct policy policy;  /* complete; the consumer's `configure` keeps it */
    struct gate *gate;     /* and what limits its deliveries, or NULL */
    int64_t max_instances; /* and the limit of a flow, or 0 */
    const char *window;    /* and the hours in which it may take work, or NULL */
    int64_t opens;         /* when those next begin, once this turn has asked; else 0 */
    /* Optional. It chooses the work that is offered, in place of the usual order. */
    void (*offer_due)(struct consumer *consumer);
    bool paced;        /* its rate holds back work so briefly that any run waits for it */
    bool crowded;      /* its work waits for places that other runs hold */
    bool has_steps;    /* it runs instances, which may stand in line at a gate */
    bool has_lines;    /* and some may be doing so now */
    int64_t vacancies; /* how many more instances may begin in this turn */
    int64_t chores;    /* how much it has spent in this turn on work that it did not take */
    bool is_ranked;    /* this turn has looked for priorities among its retries and timers */
    size_t rows_taken; /* of ready work, whole, by the last turn that took any */
    struct outage outage;
    bool probing; /* what is in flight is a probe of the outage */

    bool paused;      /* for a flow: no more of its steps are to start */
    int64_t commands; /* and how many commands it is running */
    int64_t held;     /* messages in flight */
    int64_t stalls;   /* commands in a row that could not be started */
    int64_t revived;  /* when those were last made ready, by clock_steady */
    int64_t due;      /* when its next retry or timer is, by clock_now */
    int64_t lapse;    /* and when its next lease or unclaimed reply runs out */
    bool shared;      /* another live process runs some of its work */
    bool wanted;      /* it is not `only_awaited`, or something is awaited */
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
    /* Optional. The same, once the parcel is stored; but not if that is left to later slices. */
    bool (*check)(void *context);
    bool is_whole; /* it is never made in slices, however long it then holds the lock */

    /* Results. */
    bool called_off;
    int64_t first; /* the id of the parcel's first message, if it has one */
};

/* Messages' ids, of which those that follow each other are kept as one range. Zero it. */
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
    /* The caller zeroes the rest, and sets these. */
    struct journal *journal;
    struct run_mode mode;
    bool consumers_are_named; /* by the user, who is told if one is foreign */
    bool reads_news;          /* from stdin, if that is a pipe */
    bool prints_news;         /* of what it publishes */
    bool quiet;               /* about retries, which need no person */
    /* Optional. In a transaction, whenever queues may have been declared. */
    void (*find_consumers)(struct loop *loop);
    /*
     * Optional. In a transaction: whether the consumers have done what the run wants of them. That
     * ends the run; or, if it has a producer, they rest until that has published more.
     */
    bool (*is_done)(struct loop *loop);
    /* Optional. After the commit of a publication, which the consumers then work on. */
    void (*published)(struct loop *loop, struct parcel *parcel);
    void *context;
    struct producer *producer; /* or NULL */
    int64_t reconnect_until;   /* by clock_steady; if it is 0, for as long as the mode allows */

    /* For consumers. */
    struct supervisor supervisor;
    struct parcel *parcel;
    struct sequences sequences; /* the numbers that are in what the next turn stores */
    struct alerts alerts;
    struct buffer output; /* for stdout, once it is true */
    bool stopping;        /* no new attempt is to be recorded */
    enum status status;
    struct error output_error; /* what ends the run, though the box is well */

    struct consumer **consumers;
    size_t consumer_count;
    size_t turns;
    int64_t spent;       /* deliveries that were taken by the consumers that have been released */
    bool has_unfinished; /* the box had a change that goes in slices, at that generation */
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
    int64_t taken;  /* messages, ever */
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

/* For loop.c, in its transaction: offers a consumer what is due, and notes when more will be. */
void claim_due(struct consumer *consumer);
/* For `offer_due`: offers up to `most` of some work's messages, and gives how many were taken. */
int64_t claim_offer(struct consumer *consumer, struct work *work, int64_t most);
/* Whether its hours, and the room on the disk, let a consumer begin anything now. */
bool claim_may_begin(struct consumer *consumer);
/* Makes ready the work whose leases have lapsed, and suspends unclaimed replies. */
void claim_expire(struct consumer *consumer);
/* Makes ready the work whose command could not be started. */
void claim_revive(struct consumer *consumer);

/* Counts work as in flight, or as that no more. Its `max_in_flight` and `since` must not change
 * between. */
void consumer_hold(struct consumer *consumer, const struct work *work);
void consumer_let_go(struct consumer *consumer, const struct work *work);

/* A command could not be started. If that is `certain` to happen again, the consumer halts at once.
 */
void consumer_stall(struct consumer *consumer, const struct outcome *outcome, bool certain);
bool consumer_is_halted(const struct consumer *consumer);
/* Reads a calendar of its settings. If the holidays cannot be read, the consumer halts. */
bool consumer_load_schedule(struct consumer *consumer, const char *text, struct schedule *schedule,
                            struct arena *arena);

/* Makes the run end with this status, unless it has a worse one. */
void loop_fail(struct loop *loop, enum status status);
void loop_stop(struct loop *loop);

/* For a process that is about to end: purges for a moment, so that short runs too keep up. */
void loop_finish_purge(struct auto_purge *auto_purge, struct journal *journal);
