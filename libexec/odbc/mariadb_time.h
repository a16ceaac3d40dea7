/*
 * MariaDB reads and writes an instant only as the session's local time. Setting that zone to UTC
 * would change what NOW() means in users' statements, so the server converts each value instead.
 */
#pragma once

#include "statement.h"

/* Appends the offset from UTC to a TIMESTAMP's text. */
enum sql_result mariadb_add_zone(struct buffer *time, struct error *error);

/*
 * Follows an execution that was refused. If that was for a time with an offset, it executes the
 * statement again with that time made local. Values whose places take them as they are stay so.
 */
enum sql_result mariadb_retry_in_local_time(struct odbc_statement *statement,
                                            struct sql_value *values, struct arena *arena,
                                            struct error *error);
