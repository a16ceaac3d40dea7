/* Turns PostgreSQL's rows into JSON, and JSON into parameters, as common/sql_value.h describes. */
#pragma once

#include "../common/sql_value.h"
#include "../common/transact.h"

#include <libpq-fe.h>

/* The last statement of each begin, which tells how the server's locale counts money. */
#define PG_MONEY_SCALE "SELECT scale(0::money::numeric)"

enum sql_result pg_add_row(struct result_rows *rows, const PGresult *row, int money_scale,
                           struct error *error);

/* The type that a parameter's place calls for, under any domains. */
struct pg_place {
    Oid type; /* of an array, its elements' */
    bool is_array, is_text;
    char delimiter; /* between elements */
};

/* Whether a value's text depends on its place. The server reads any other as it is. */
bool pg_needs_place(const struct sql_value *value);

/* A query about a type, and what its answer says. */
const char *pg_place_query(Oid type, struct arena *arena);
struct pg_place pg_place_read(const PGresult *answer);

/* Makes a value's text what its place calls for. `money` turns a number into the locale's text. */
enum sql_result pg_fit(struct sql_value *value, struct pg_place place,
                       enum sql_result (*money)(struct span *, struct arena *, struct error *),
                       struct arena *arena, struct error *error);
