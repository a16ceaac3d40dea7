/*
 * A worker is a long-lived command that answers requests, a line each way. It is started by the
 * first request, and again after it dies. The only way to stop a request is to stop the worker;
 * whatever was outstanding then shares an unknown outcome.
 *
 * A worker does not say when it begins a request, and may take them one at a time. So a request
 * counts as begun once all before it have been answered, or one after it has.
 */
#pragma once

#include "process/command.h"

/* The caller owns a request, and must not move it until it is answered. */
struct request {
    struct span key;
    int64_t timeout; /* from when it has begun; none unless it is positive */
    /* The outcome is valid during the call alone. Its output is text unless `is_json`. */
    void (*answered)(void *context, const struct outcome *outcome, bool is_json);
    void *context;

    int64_t asked, began, deadline; /* by clock_steady; `began` is 0 until then */
    struct request *next;
};

/* The members are for worker.c, and for helper.c, which speaks in packets instead of lines. */
struct worker {
    struct supervisor *supervisor;
    const char *name;
    const char *const *argv;
    const char *directory;
    void (*hear)(void *worker, struct span bytes);
    void (*refill)(struct worker *worker); /* optional; it is called when all has been sent */
    struct command command;
    bool running, has_answered, input_watched;
    bool garbled; /* it printed what is not a reply, so its output is ignored */
    bool overdue; /* it is being stopped because one request is late; the others are not at fault */
    struct watch input;
    struct buffer unsent, unread;
    size_t sent; /* how much of `unsent` has been sent, but not yet dropped */
    struct request *first, **last;
    int64_t deadline; /* no request's is earlier */
    int64_t quickest; /* the shortest time to an answer so far */
    int64_t credit;   /* for worker_window */
    struct arena scratch;
};

/* `name`, `argv` and `directory` must outlive the worker. */
struct worker *worker_new(struct supervisor *supervisor, const char *name, const char *const *argv,
                          const char *directory);

/*
 * How many requests a worker should have outstanding. The number grows for as long as more requests
 * do not make the worker slower to answer. So a worker that cannot keep up has few waiting in its
 * input.
 */
int64_t worker_window(const struct worker *worker);

/* Queues a request. `members` is the rest of its JSON object, each part after a comma. */
void worker_ask(struct worker *worker, struct request *request, struct span members);

/* These two make a request outstanding without sending it, and find and remove an answered one. */
void worker_expect(struct worker *worker, struct request *request);
struct request *worker_take_request(struct worker *worker, struct span key);

/* Brings a request's deadline forward. */
void worker_hurry(struct worker *worker, struct request *request, int64_t deadline);

/* Sends what is queued and enforces deadlines. Gives the next deadline. */
int64_t worker_send(struct worker *worker);

/* Ends its input, and gives it a moment to exit. Nothing may be outstanding. */
void worker_dismiss(struct worker *worker);

/* The worker's command must have ended. */
void worker_free(struct worker *worker);
