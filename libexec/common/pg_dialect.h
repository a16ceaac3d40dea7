/* What is particular to a PostgreSQL server, whether libpq or an ODBC driver reaches it. */
#pragma once

#include "transact.h"

/* Gives the key table's name with its schema, since a user's statement may set the search path. */
#define PG_FIND_TABLE                                                                              \
    "SELECT relnamespace::regnamespace || '.sagabox_keys' "                                        \
    "FROM pg_class WHERE oid = 'sagabox_keys'::regclass"

/*
 * CREATE TABLE IF NOT EXISTS still needs the right to create, and fails if two sessions run it at
 * once.
 */
#define PG_MAKE_TABLE "SELECT pg_advisory_xact_lock(hashtext('sagabox_keys'));" TRANSACT_TABLE

/* What an error's SQLSTATE means, for an error that the session survives. */
enum sql_result pg_judge_state(struct span state, bool writing);

/* Adds the statements that set up a transaction which has just begun. */
void pg_add_settings(struct buffer *to, const struct transaction_plan *plan);

/*
 * A statement that limits the time of the later statements in its transaction, or lifts the limit
 * if `timeout` is 0.
 */
const char *pg_limit_time(int64_t timeout, struct arena *arena);

/* Sets the driver's statements, with $1 and $2 or else with ?. They last until the next call. */
void pg_write_statements(struct sql_driver *driver, const char *table, bool numbered);

/* Fails for a text that has a NUL. */
bool pg_check_text(struct span text, struct error *error);
