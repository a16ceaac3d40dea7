/*
 * If a procedure fails while it sends any result but its first, Connector/ODBC 3.1 reports no
 * error: that result just seems to be the last. The procedure's earlier changes would be committed.
 */
#pragma once

#include "connection.h"

/*
 * For odbc_product's `check_results`. The server ends a successful CALL with a result that has no
 * columns. If that is missing, this asks the server for the error.
 */
enum sql_result mariadb_check_results(size_t count, bool ends_with_rows, struct error *error);
