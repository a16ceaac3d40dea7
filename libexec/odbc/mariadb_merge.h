/*
 * Which of a user's statements MariaDB can run for many messages as one statement, with the effect
 * of running it for each. Only two plain forms qualify, on a table with no trigger. Each changes
 * one row at most:
 *
 *     INSERT INTO t [(a, b)] VALUES (?, ?)
 *     DELETE FROM t WHERE id = ?      if id is an integer, and the whole primary key
 *
 * ODBC's arrays of parameters would not do, since the driver sends a DELETE once for each.
 */
#pragma once

#include "product.h"

/* For odbc_product's `merge`. */
enum sql_result mariadb_merge(const char *text, struct merged_form *form, struct error *error);
