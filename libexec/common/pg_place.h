/*
 * Makes a value fit its place, which is the type that PostgreSQL expects for that parameter. It
 * serves both libpq and ODBC.
 */
#pragma once

#include "sql_value.h"
#include "transact.h"

/* These numbers are fixed, but only the server's own headers name them. */
enum {
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_JSON = 114,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_MONEY = 790,
    TYPE_NUMERIC = 1700,
    TYPE_UUID = 2950,
    TYPE_JSONB = 3802,
};

/* The type that a parameter's place calls for, under any domains. */
struct pg_place {
    unsigned type; /* for an array, the type of its elements */
    bool is_array, is_text;
    char delimiter; /* between elements */
};

/* Whether a value's text depends on its place. Any other value is sent as it is. */
bool pg_needs_place(const struct sql_value *value);

/* A query for the place of the type whose oid an SQL expression gives. */
const char *pg_place_query(const char *type, struct arena *arena);

/* Makes a value's text what its place calls for. `money` turns a number into the locale's text. */
enum sql_result pg_fit(struct sql_value *value, struct pg_place place,
                       enum sql_result (*money)(struct span *, struct arena *, struct error *),
                       struct arena *arena, struct error *error);
