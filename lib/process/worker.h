/*
 * A worker is a long-lived command that answers requests, a line each way. It is started by the
 * first request, and again after it dies. The only way to stop a request is to stop the worker;
 * whatever was outstanding then shares an unknown outcome.
 */
#pragma once

#include "process/command.h"

struct worker;

/* It stays the caller's, and must stay where it is until it is answered. */
struct request {
    struct span key;
    int64_t deadline; /* by clock_steady, or NEVER */
    /* The outcome is valid during the call alone. Its output is text unless `is_json`. */
    void (*answered)(void *context, const struct outcome *outcome, bool is_json);
    void *context;
    struct request *next;
    struct span reply; /* all of its line, while `answered` has one */
};

/* The three texts must outlive it. */
struct worker *worker_new(struct supervisor *supervisor, const char *name, const char *const *argv,
                          const char *directory);

/* Queues a request. `members` is the rest of its JSON object, each part after a comma. */
void worker_ask(struct worker *worker, struct request *request, struct span members);

/* Streams a body after the one outstanding request, which must not be answered before its end. */
void worker_attach(struct worker *worker, const struct body *body);

/* Brings a request's deadline forward. */
void worker_hurry(struct worker *worker, struct request *request, int64_t deadline);

/* Sends what is queued and enforces deadlines. Gives the next deadline. */
int64_t worker_tend(struct worker *worker);

/* Ends its input, and gives it a moment to exit. Nothing may be outstanding. */
void worker_dismiss(struct worker *worker);

/* Its command must have ended. */
void worker_free(struct worker *worker);
