/* Cuts SQL into tokens, so that what is in a string or a comment is left alone. */
#pragma once

#include <stdbool.h>

enum dialect { DIALECT_SQLITE, DIALECT_POSTGRES, DIALECT_ODBC };

/* Whether a name may begin with this byte. */
bool query_is_letter(char byte);
const char *query_skip_word(const char *at);

/* Whether a space or a comment starts here. */
bool query_is_blank(const char *at);

/*
 * The end of the token that starts here, or NULL if it is never closed. Which database ODBC will
 * reach is not yet known, so its statements may have what PostgreSQL's do, and backquotes.
 */
const char *query_skip_token(const char *at, enum dialect dialect);
