/*
 * A helper that talks to a database or a server for this process. It starts with the first call and
 * stays for the run. Only the helper loads the client library, and only the helper blocks on the
 * server.
 */
#pragma once

#include "base/options.h"
#include "process/packet.h"
#include "process/worker.h"

struct helper_kind {
    const char *program;
    const char *package; /* the package that is needed to build it */
    bool keyed;          /* a repeat of a call finds out whether the first one took effect */
    /*
     * The helper works on all its calls at once. Each part of an attachment then begins with its
     * call's key. The first part is sent with the call, and the helper asks for each later one with
     * PACKET_WANT.
     */
    bool concurrent;
};

/*
 * The caller owns a call and all that it points to, and must not move it until the call has ended.
 */
struct call {
    /* The caller zeroes the rest, and sets these. */
    struct span key;
    struct span arguments;
    /*
     * The attachment, or NULL. Unless the helper is concurrent, it takes no other call beside one
     * that has an attachment.
     */
    const struct body *attachment;
    struct words secrets; /* kept out of the outcome's reason */
    struct arena *arena;  /* for the outcome */
    void (*ended)(void *context);
    void *context;
    /* Optional. It gets the items and data that come while this is the helper's oldest call. */
    void (*heard)(struct call *call, struct packet packet);
    int file; /* for call_fill_file */

    struct outcome outcome;

    struct helper *helper;
    struct request request;
    int64_t attached; /* how much of the attachment has been sent */
    int file_errno;
    bool repeated;
};

/* Fails with STATUS_MISSING, naming the package, if that kind was not built. */
bool helper_check(const struct helper_kind *kind, struct error *error);

/*
 * Gives the helper for `place` that is busy with this client's calls, or else one that is free, or
 * else a new one. So a connection is used again, and no client waits behind another. The helper
 * belongs to the supervisor. NULL if helper_check fails.
 */
struct helper *helper_find(struct supervisor *supervisor, const struct helper_kind *kind,
                           const char *place, const void *client, struct error *error);

/* Keeps helper_find from giving a helper to anyone, so that its connection can hold state. */
void helper_reserve(struct helper *helper);

/*
 * Ends a reservation. If the helper's process is running, it is first sent a call with these
 * arguments, which has no reply.
 */
void helper_unreserve(struct helper *helper, struct span arguments);

/* Queues a call. supervisor_wait sends it, and ends it. */
void helper_call(struct helper *helper, struct call *call);

/* A `heard` that leaves the last item's data in `file`. If it cannot, the call is OUTCOME_LATER. */
void call_fill_file(struct call *call, struct packet packet);

/* Gives a text with *** for each secret in it: the text itself, or else a copy in the arena. */
struct span secrets_hide(const struct words *secrets, struct span text, struct arena *arena);

/*
 * The time-out for a transfer. If `timeout` is UNSET, it is a minute, plus a second for each MiB.
 */
int64_t transfer_timeout(int64_t timeout, int64_t size);

/* These are for the supervisor, which releases its helpers once their processes have ended. */
void helpers_send(struct supervisor *supervisor);
void helpers_dismiss(struct supervisor *supervisor);
void helpers_release(struct supervisor *supervisor);
