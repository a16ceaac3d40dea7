/*
 * Most transactions begin by asking the same few things, such as whether the routes have changed.
 * Under the write lock only this process can change the answer to such a steady query. So the
 * answer is kept until its table is written, and the next transaction asks for it along with the
 * lock.
 */
#include "db/postgres/postgres.h"

static void forget(struct db_rows *rows)
{
    struct pg_statement *prepared = rows->prepared;

    /* An answer that is still being read is cleared when that is done. */
    if (prepared->result != prepared->steady.answer)
        pq.clear(prepared->steady.answer);
    prepared->steady.answer = NULL;
}

static void keep(struct db_rows *rows)
{
    rows->prepared->steady.answer = rows->prepared->result;
}

void steady_forget(struct db *db, const char *table)
{
    const struct postgres *postgres = db->postgres;

    for (size_t i = 0; i < postgres->steady_count; i++)
        if (!table || strcmp(table, postgres->steady[i]->steady_table) == 0)
            forget(postgres->steady[i]);
}

void steady_ask(struct db *db)
{
    struct postgres *postgres = db->postgres;
    size_t kept = 0;

    steady_forget(db, NULL);
    for (size_t i = 0; i < postgres->steady_count; i++) {
        struct db_rows *rows = postgres->steady[i];
        struct pg_steady *steady = &rows->prepared->steady;
        steady->is_listed = steady->was_used;
        steady->was_used = false;
        if (!steady->is_listed)
            continue;
        postgres->steady[kept++] = rows;
        postgres_done(rows);
        pipeline_add((struct pg_request){rows, FORM_ONE, .kind = REQUEST_ROWS},
                     DB_ARGUMENTS(steady->argument));
    }
    postgres->steady_count = kept;
}

void steady_collect(struct db *db)
{
    for (size_t i = 0; i < db->postgres->steady_count; i++)
        keep(db->postgres->steady[i]);
}

struct db_rows *steady_query(struct db_rows *rows, const struct db_value *arguments)
{
    struct postgres *postgres = rows->db->postgres;
    struct pg_statement *prepared = prepared_of(rows);
    struct pg_steady *steady = &prepared->steady;

    if (!steady->is_listed)
        *APPEND(postgres->steady, postgres->steady_count) = rows;
    steady->is_listed = steady->was_used = true;
    if (!steady->answer || steady->argument.integer != arguments->integer) {
        forget(rows);
        steady->argument = *arguments;
        pipeline_ask(rows, FORM_ONE, arguments);
        keep(rows);
    }
    prepared->result = steady->answer;
    return pipeline_first_row(rows);
}
