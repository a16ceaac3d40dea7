/*
 * A thread is a place in a flow, and a stack of frames for the blocks that it is in. The branches
 * of a `parallel`, and the passes of a `for -j`, are its children. The enums here are stored.
 */
#pragma once

#include "flow/run/variable.h"
#include "journal/log.h"
#include "loop/verdict.h"
#include "undo/record.h"

struct thread_frame {
    enum thread_frame_kind kind;
    const struct statement *statement; /* in the flow of the frames below */
    /*
     * The frame's own variables, which the frames above it use. For an atomic scope, these are
     * instead the copy to roll back to.
     */
    struct variables *variables;
    /* A loop's items; a flow's result; the fault that is being caught or unwound for. */
    struct datum *datum;
    int64_t cursor; /* a loop's, or an unwinding's `before` */

    /*
     * In the frame of a scope, a flow or an undo: the scope under which what commits here is
     * recorded.
     */
    int64_t scope;
    bool has_children;
    bool catching;
    int64_t deadline; /* or 0 */
    /* Time added to `deadline`, since what it waited for came in time but the runner was away. */
    int64_t slack;
    /*
     * In an atomic scope, the thread's serial on entering it. In an unwinding, the hold that is to
     * be put back at the end.
     */
    int64_t serial;

    /* An unwinding, and the record that it has chosen. */
    struct scopes scopes;
    enum sequel sequel;
    int64_t record_parent;
    int64_t record_scope;
    uint64_t step_key;
    bool in_doubt;
};

/* A key that a `receive`, or one way of a `listen`, waits on. */
struct wait_key {
    const struct statement *receive;
    struct datum *key;
    int64_t declined; /* the last reply that its `where` turned down, or 0 */
};

struct send {
    int64_t queue;
    int64_t message; /* its id; until it is stored, -1 minus its index in the loop's parcel */
};

/* The ref of its delivery, once it is stored. */
static inline int64_t send_ref(const struct send *send)
{
    return ref_make(send->queue, send->message);
}

/* What a thread in THREAD_WAITING waits for. */
struct thread_wait {
    int64_t ticket;
    const struct statement *timer; /* the delay that ends at the thread's `due` */
    struct wait_key *keys;
    size_t key_count;
    bool registered; /* its keys are in the box, and its mail has been read since; not stored */
    /* Another wait holds a reply that came before this one's mail or time-out; not stored. */
    bool contested;
    bool renewed;        /* a migration has begun it again, and has yet to save it; not stored */
    bool was_registered; /* it was registered and uncontested when the thread was last advanced */
};

/* A thread's acked sends that are not yet delivered. `state` is that of the first send. */
struct thread_sends {
    struct send *items;
    size_t count;
    enum send_state { SEND_HELD, SEND_OUT, SEND_WITHDRAWING } state;
};

struct thread_fault {
    enum fault_kind kind;
    struct datum *value; /* $error, or else the reason */
    size_t depth;        /* the frames from here up cannot catch it */
    bool asked; /* the fault comes from a `suspend` statement, which the thread has passed */
};

/* What a fault in some thread is doing to this one. */
enum thread_halt {
    THREAD_UNHALTED,
    /* The fault waits until this thread learns whether its transaction has committed. */
    THREAD_FINDING_OUT,
    THREAD_HALTED,
};

enum thread_pause {
    PAUSE_NONE,
    PAUSE_FOR_ROOM, /* until the next turn */
    PAUSE_AT_GATE,  /* until its step's --rate and --concurrency let it through */
    PAUSE_STALLED,  /* until someone has mended its command */
};

struct thread {
    struct instance *instance;
    struct thread *parent;
    size_t place; /* among its parent's children */
    struct thread **children;
    size_t child_count;
    struct thread_frame *frames;
    size_t depth;
    struct variables *variables; /* the innermost that a frame owns, here or in a parent */

    const struct statement *statement;
    bool leaving;   /* it is at the end of that statement's body, not at its start */
    bool returning; /* it is leaving every block up to its flow's */
    enum thread_state state;
    uint64_t seed; /* these two and the statement make a step's key */
    int64_t serial;
    uint64_t last_key;

    /* These concern the statement at hand, and are cleared when the thread moves. */
    struct account account;
    int64_t restarts;             /* of the atomic scope that it is about to enter, or is in */
    struct account scope_account; /* that scope's tries, and its outage */
    int64_t began;
    int64_t due;
    int64_t doubt; /* the seq of the record that stands for its step while that is in doubt */
    bool skip;
    struct datum *awaits; /* what it waits for, in words */
    struct thread_wait wait;
    struct thread_sends sends;
    struct thread_fault fault;

    /* These are not stored. */
    struct job *job;
    int64_t max_in_flight;
    enum thread_halt halt;
    enum thread_pause pause;
};

/* Whether the first of its sends has been released, and has no outcome yet. */
static inline bool thread_has_send_out(const struct thread *thread)
{
    return thread->sends.state != SEND_HELD;
}

struct thread *thread_new(struct instance *instance, struct thread *parent);
void thread_free(struct thread *thread);
void thread_drop_children(struct thread *thread);
struct thread_frame *thread_push(struct thread *thread, enum thread_frame_kind kind,
                                 const struct statement *statement);
void thread_own(struct thread *thread, struct variables *variables); /* in its top frame */
void thread_pop(struct thread *thread);
struct thread_frame *thread_top(struct thread *thread);

/* Steps through the threads from `top` down, parents first. */
struct thread *thread_after(struct thread *thread, const struct thread *top);
#define EACH_THREAD(each, top)                                                                     \
    for (struct thread * (each) = (top); (each); (each) = thread_after(each, top))
bool thread_is_within(const struct thread *thread, const struct thread *top);

/*
 * Steps outwards through the frames around a thread, and on into those of its parents. Start with
 * the thread's own depth.
 */
struct climb {
    struct thread *thread;
    size_t depth;
};
struct thread_frame *climb_out(struct climb *climb);
struct thread_frame *thread_find(struct thread *thread, enum thread_frame_kind kind);

/* The frame under which what commits here is recorded. */
struct thread_frame *thread_home(struct thread *thread);
const char *thread_scope_name(struct thread *thread);

/*
 * Whether the thread must wait for an atomic scope in another branch. No other branch moves during
 * such a scope, so that none can see it half done.
 */
bool thread_is_frozen(const struct thread *thread);

/* These move a thread: to a statement, into a block's body, and to what follows a statement. */
void thread_go(struct thread *thread, const struct statement *statement);
void thread_enter(struct thread *thread, const struct statement *block);
void thread_pass(struct thread *thread, const struct statement *statement);
void thread_retry_after(struct thread *thread, int64_t delay);

/* Gives the value to the statement's variable, if it has one. */
void thread_assign(struct thread *thread, const struct statement *statement, struct datum *datum);

/* Adds to the audit trail, in the thread's scope. The caller may fill in the point and message. */
struct event *thread_event(struct thread *thread, enum event_kind kind, struct span detail);
PRINTF(3, 4) struct event *thread_eventf(struct thread *, enum event_kind, const char *format, ...);
