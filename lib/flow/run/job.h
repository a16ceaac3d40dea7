/* One attempt at a step: a command, a request to a worker, or a transaction. */
#pragma once

#include "flow/run/execute.h"

struct job {
    struct thread *thread;
    struct worker_pool *pool; /* NULL but for a worker */
    const char *database;     /* NULL but for a transaction, whose statements are `members` */
    struct call *call;
    struct gate *gate; /* where it holds a place, or NULL */
    int64_t max_in_flight;
    int64_t timeout;
    int64_t began; /* when it was started, by clock_steady; or 0 */
    bool started;
    bool ended;
    struct command *command;
    bool input_is_line;
    struct body input;
    struct datum *input_datum; /* keeps `input` */
    struct request request;
    struct span members;
    struct arena arena;

    /* Once it has ended. */
    struct outcome outcome;
    struct datum *output;
};

/* Whether there is room for the thread's step now. If not, its instance is queued. */
bool job_has_room(struct thread *thread);

/* Takes one of the places for commands, or with -1 frees it. */
void job_count_place(struct instance *instance, int change);

/* Works out all that the attempt needs. NULL if that faults. */
struct job *job_new(struct thread *thread, const struct policy *policy, int64_t attempt);

/* The gate of the thread's step, with that step's limits; or NULL if it has none. */
struct gate *job_gate(struct thread *thread);

/* In the transaction that is to record it: takes a place at its gate, if it has one that is open.
 */
bool job_pass_gate(struct job *job);

/* After the commit that recorded it. */
void job_start(struct job *job);

/* Takes back a job that has not started, so that its thread is as it was before the attempt. */
void job_withdraw(struct job *job);

/* When it stopped waiting for us or for its worker, by clock_steady; or NEVER if it still waits. */
int64_t job_began(const struct job *job);

/* For sql.c, once it has set the outcome. */
void job_end(struct job *job);

/* For job.c, as job_new and job_start. */
bool sql_prepare(struct job *job);
void sql_start(struct job *job);

/* A worker is given a moment to answer first, unless it is `urgent`. A transaction goes on. */
void job_stop(struct job *job, bool urgent);

/* It must not be running. */
void job_free(struct job *job);
