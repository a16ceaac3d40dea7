/*
 * What the box keeps about scripts, for monitoring. Call the functions that write in a transaction.
 */
#pragma once

#include "journal/journal.h"

/* The types of the messages that hold a scope's stdout: one that an undo reads, and any other. */
#define TYPE_UNDO_INPUT "sagabox.stdout"
#define TYPE_OUTPUT "sagabox.output"

/* The last run of a recurring job that completed. No purge removes that instance. */
struct job_success {
    struct span name;
    int64_t ref;
    int64_t started;
};

bool job_success_find(struct journal *journal, struct span name, struct job_success *success,
                      struct arena *arena);
/* Moves to the next job by name. *success is zeroed at first. */
bool job_success_next(struct journal *journal, struct job_success *success, struct arena *arena);
void job_success_set(struct journal *journal, const struct job_success *success);

/* A step that failed, in a scope that went on and committed. */
struct failed_step {
    int64_t ref;
    int64_t scope;
    int64_t at;
    struct span reason; /* it names the step */
};

void failed_step_add(struct journal *journal, const struct failed_step *step);
void failed_step_delete(struct journal *journal, const struct failed_step *step);

/* Moves to the next failed step after step->ref and step->scope. It may be another instance's. */
bool failed_step_next(struct journal *journal, struct failed_step *step, struct arena *arena);
bool failed_steps_exist(struct journal *journal, int64_t ref);
void failed_steps_forget(struct journal *journal, int64_t ref);
