/* The SQL that users write: where its statements end, and which values they take. */
#pragma once

#include "client/query_token.h"
#include "expr/expression.h"

/*
 * A statement as a user writes it, with :name for each value, and those after it. Values are only
 * ever bound, so message data never becomes SQL.
 */
struct query {
    struct span text; /* with parameters, in the dialect's way */
    const struct query_parameter *parameters;
    const struct query *next;
};

/* In the arena. Fails with STATUS_MALFORMED, also for statements that control transactions. */
const struct query *query_compile(const char *source, enum dialect dialect, struct arena *arena,
                                  struct error *error);

/*
 * Appends [TEXT,[VALUE,...]] for each statement, with commas between, taking the values from the
 * fields of a message. Fails as an expression does, also for a field that is missing.
 */
bool query_bind(const struct query *query, const struct message *message, struct buffer *to,
                struct error *error);

/* The names of the fields that the statements take, as a JSON array in the arena. */
struct span query_fields(const struct query *query, struct arena *arena);
