/* Faults: raising them, stopping the threads that they reach, and dealing with them. */
#pragma once

#include "flow/run/instance.h"

/* fault.c */
PRINTF(4, 5)
void fault_raise(struct thread *thread, const char *name, int status, const char *format, ...);
struct cell *fault_new(const char *name, struct span message, int status, const char *scope);
void fault_throw(struct thread *thread, enum fault_kind kind, struct cell *fault);
PRINTF(2, 3) void fault_suspend(struct thread *thread, const char *format, ...);
struct span fault_name(struct instance *instance, struct cell *fault);
struct span fault_describe(struct instance *instance, struct cell *fault);

/* Carries a thread's fault, if any, over a move, which would clear it. A new suspension wins. */
struct kept_fault {
    enum fault_kind kind;
    struct cell *fault;
    size_t depth;
};
struct kept_fault fault_keep(struct thread *thread);
void fault_restore(struct thread *thread, struct kept_fault kept);

/* halt.c. `top` and `depth` name a frame: all that stands above it is meant. */
enum halting {
    HALT_GENTLY, /* commands finish, and sends stay out */
    HALT_FIRMLY, /* compensations finish */
    HALT_NOW,    /* the same, but a worker is not given a moment to answer */
    HALT_WHOLLY, /* compensations stop too */
};

/* Call it again until it is true, when all are still. */
bool threads_halt(struct thread *top, size_t depth, enum halting how);

/* Rolls back an atomic scope there, keeping a fault that its thread has from outside it. */
void threads_leave_atomic(struct thread *top, size_t depth, struct span why);
bool thread_is_undoing(struct thread *thread, const struct thread *top, size_t depth);

/* resolve.c: takes a fault, or an order to compensate, one move further. */
bool faults_resolve(struct instance *instance);

/* The thread whose fault is dealt with next, which is the one that a suspension names; or NULL. */
struct thread *faults_first(struct instance *instance, bool undoing_only);

/* deadline.c: when the first scope around a thread times out, or NEVER. */
int64_t deadline_of(struct thread *thread, bool with_slack);

/* What a thread waited for came at `arrival`: the time since is not held against its scopes. */
void deadline_allow(struct thread *thread, int64_t arrival);

/* Raises a `timeout` for the first scope that has run out of time. */
bool deadlines_expire(struct instance *instance);
