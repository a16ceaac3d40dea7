/*
 * SQL as a user writes it: one or more statements, with :name for each value. Values are only ever
 * bound, so message data never becomes SQL.
 */
#pragma once

#include "expr/expression.h"

enum dialect { DIALECT_SQLITE, DIALECT_POSTGRES };

/* A statement, and those after it. */
struct query {
    struct span text; /* with numbered parameters, in the dialect's way */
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
