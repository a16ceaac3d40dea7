/* Turns PostgreSQL's rows into JSON, and JSON into parameters, as common/sql_value.h describes. */
#pragma once

#include "../common/pg_place.h"

#include <libpq-fe.h>

/* The last statement of each begin, which tells how the server's locale counts money. */
#define PG_MONEY_SCALE "SELECT scale(0::money::numeric)"

enum sql_result pg_add_row(struct result_rows *rows, const PGresult *row, int money_scale,
                           struct error *error);

/* What the answer to pg_place_query says. */
struct pg_place pg_place_read(const PGresult *answer);
