/*
 * MariaDB does not give a parameter the type of its place. It computes with a text as a double,
 * which loses digits, and its driver can bind a decimal only as text. It also compares a text with
 * an integer as a number, so that every name equals 0.
 */
#pragma once

#include "../common/sql_value.h"

/*
 * Gives the statement with a cast around each decimal that it may compute with, and turns each
 * integer or boolean that a condition tests for equality into text. A new text is in the arena.
 */
const char *mariadb_fit_numbers(const char *text, struct sql_value *values, size_t count,
                                struct arena *arena);
