/*
 * psqlODBC changes some values as it reads them. It drops a time's zone, turns infinity into a
 * date, and leaves money in its locale. So the server is asked for such columns as text or numbers.
 */
#pragma once

#include "statement.h"

/* If a prepared statement has such columns, this prepares one in its place that casts them. */
enum sql_result postgres_cast_columns(struct odbc_statement *statement, struct error *error);

/*
 * For odbc_product's `add_zone`. It is needed only for a statement that cannot be wrapped in
 * another, such as CALL.
 */
enum sql_result postgres_add_zone(struct buffer *time, struct error *error);
