/*
 * A user's database, as ports, flows and sources reach it: through a helper, which
 * libexec/common/transact.h describes. A transaction takes effect once for its key, and is nearly
 * always one call.
 */
#pragma once

#include "client/address.h"
#include "client/query.h"
#include "client/transaction.h"
#include "process/helper.h"

struct database {
    enum dialect dialect;
    const char *name; /* its URL with no secret filled in, or sqlite: and its absolute path */
    const struct template_piece *url;
};

bool database_is_named(const char *url);

/*
 * Checks a URL, touching nothing. A relative file is under `directory`, or under the current one if
 * that is NULL. The result lives in the arena. Fails with STATUS_USAGE or STATUS_MALFORMED.
 */
bool database_open(struct database *database, const char *url, const char *directory,
                   struct arena *arena, struct error *error);

/*
 * Fails if the database is the box's own journal, or if this sagabox was built without its library.
 */
bool database_check(const struct database *database, struct journal *journal, struct error *error);

/* What the calls of one client, made together, share. */
struct database_link {
    struct helper *helper;
    struct span address;
    struct words secrets;
};

/* Fails as database_check does, or if a secret is not set. The link lives in the arena. */
bool database_reach(const struct database *database, struct supervisor *supervisor,
                    const void *client, struct database_link *link, struct arena *arena,
                    struct error *error);

struct transaction {
    struct span statements; /* as query_bind gives them, with commas between */
    int64_t timeout;        /* of each statement, or UNSET */
    bool wants_rows;        /* the last statement's rows are to be the call's output */
    /* If not 0, the transaction only reads, and writes a line for each row to this file. */
    int rows_fd;
    enum sql_isolation isolation;
    struct row_removal removal;

    /* These are for a transaction of several calls, whose helper the caller has reserved. */
    enum transaction_part part;
    int64_t attempt;  /* a positive number that tells it from other attempts with its key */
    int64_t lifetime; /* the longest that it may stay open, or 0 */
};

/* The caller has set the call's key, arena and `ended`. */
void database_call(const struct database_link *link, const struct transaction *transaction,
                   struct call *call);

/* Rolls back whatever is still open on a reserved helper, and gives that helper back. */
void database_release(const struct database_link *link);
