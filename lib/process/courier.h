/*
 * A courier is a helper program that talks to a database or a server for this process: a worker
 * that starts with the first call and stays for the run. Only it loads their libraries, and only it
 * waits for them. serve.h is its side of the conversation.
 */
#pragma once

#include "base/options.h"
#include "process/members.h"
#include "process/worker.h"

struct courier_kind {
    const char *program;
    const char *package; /* without which it is not built */
    bool keyed;          /* a repeat of a call finds out whether the first one took effect */
};

/* It stays the caller's, with all that it points to, and stays where it is until it has ended. */
struct call {
    /* The caller zeroes the rest, and sets these. */
    struct span key;
    struct span members;           /* as for worker_ask */
    const struct body *attachment; /* or NULL. No other call may be outstanding beside it */
    struct words secrets;          /* kept out of the outcome's reason */
    struct arena *arena;           /* for the outcome */
    void (*ended)(void *context);
    void *context;

    struct outcome outcome;

    struct courier *courier;
    struct request request;
    bool repeated;
};

/* Fails with STATUS_MISSING, naming the package, if that kind was not built. */
bool courier_check(const struct courier_kind *kind, struct error *error);

/*
 * The courier for a place that is busy with this client's calls, or else one that is free. So a
 * connection is used again, and no client waits behind another. It belongs to the host. NULL if
 * courier_check fails.
 */
struct courier *courier_find(struct supervisor *supervisor, const struct courier_kind *kind,
                             const char *place, const void *client, struct error *error);

/* Queues a call, for couriers_tend to send. It ends from the host's events. */
void courier_call(struct courier *courier, struct call *call);

/* Starts couriers, and sends what is queued. Call it before each wait. */
void couriers_tend(struct supervisor *supervisor);

/* Ends their input. couriers_release may follow once the host's commands have ended. */
void couriers_dismiss(struct supervisor *supervisor);
void couriers_release(struct supervisor *supervisor);

/* A time-out that may be UNSET, for a transfer: then a minute, and a second more for each MiB. */
int64_t transfer_timeout(int64_t timeout, int64_t size);
