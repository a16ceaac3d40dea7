/* One attempt at a step: a command, a request to a worker, or a transaction. */
#pragma once

#include "flow/run/execute.h"

struct job {
    struct thread *thread;
    struct worker_pool *pool; /* NULL unless the job is a request to a worker */
    /* NULL unless the job is a transaction, whose statements are in `members`. */
    const char *database;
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

/* Works out all that the attempt needs. Returns NULL if that raises a fault. */
struct job *job_new(struct thread *thread, const struct policy *policy, int64_t attempt);

/* The gate of the thread's step, with that step's limits; or NULL if it has none. */
struct gate *job_gate(struct thread *thread);

/*
 * In the transaction that is to record the job: takes a place at its step's gate, if it has one.
 * Returns false if the gate has no room.
 */
bool job_pass_gate(struct job *job);

/* Call it after the commit that recorded the job. */
void job_start(struct job *job);

/* Takes back a job that has not started, so that its thread is as it was before the attempt. */
void job_withdraw(struct job *job);

/*
 * Returns when the job stopped queueing, here or at its worker, by clock_steady. Returns NEVER if
 * it is still queued.
 */
int64_t job_began(const struct job *job);

/* For sql.c, once it has set the outcome. */
void job_end(struct job *job);

/* For job.c, as job_new and job_start. */
bool sql_prepare(struct job *job);
void sql_start(struct job *job);

/*
 * Stops a job. A worker is first given a moment to answer, unless `urgent` is set. A transaction is
 * not stopped.
 */
void job_stop(struct job *job, bool urgent);

/* The job must not be running. */
void job_free(struct job *job);
