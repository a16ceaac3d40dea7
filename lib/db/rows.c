/*
 * Inserting many rows. SQLite opens a table and each of its indexes for every statement, which
 * costs as much as the insert does. So it is given the rows in groups. A server's driver does that
 * itself.
 */
#include "db/driver.h"

#include <stdlib.h>

enum { GROUP = 16 };

/*
 * OR FAIL spares SQLite a statement journal. That is safe, since nothing commits after a failure.
 */
static char *statement_for_group(const struct db_write *insert, size_t width)
{
    const char *values = strchr(insert->sql, '(');
    struct buffer sql = {0};

    buffer_printf(&sql, "INSERT OR FAIL INTO %s VALUES ", insert->table);
    for (size_t row = 0; row < GROUP; row++) {
        buffer_add_text(&sql, row > 0 ? ", " : "");
        for (struct span rest = span_of(values); rest.size > 0;) {
            int64_t number;
            buffer_add(&sql, span_cut(&rest, '?'));
            if (span_to_count(span_take_digits(&rest), &number))
                buffer_printf(&sql, "?%zu", row * width + (size_t)number);
        }
    }
    return buffer_text(&sql);
}

static void write_row(struct db *db, const struct db_write *write, struct db_value *values,
                      size_t width)
{
    struct db_value next = values[width];

    values[width] = NO_ARGUMENTS;
    db_write(db, write, values);
    values[width] = next;
}

void db_inserter_add(struct db_inserter *inserter, const struct db_value *row)
{
    struct db *db = inserter->db;
    size_t width = 0;

    if (db_is_shared(db)) {
        db_write(db, inserter->insert, row);
        return;
    }
    while (row[width].kind != DB_END)
        width++;
    if (!inserter->values)
        inserter->values = memory_resize(NULL, (GROUP * width + 1) * sizeof *row);
    inserter->width = width;
    memcpy(inserter->values + inserter->count * width, row, (width + 1) * sizeof *row);
    if (++inserter->count < GROUP)
        return;
    struct db_rows *single = db_statement(db, inserter->insert->sql);
    if (!single->group_sql)
        single->group_sql = statement_for_group(inserter->insert, width);
    db_write(db, &(struct db_write){inserter->insert->table, .sql = single->group_sql},
             inserter->values);
    inserter->count = 0;
}

void db_inserter_finish(struct db_inserter *inserter)
{
    for (size_t i = 0; i < inserter->count; i++)
        write_row(inserter->db, inserter->insert, inserter->values + i * inserter->width,
                  inserter->width);
    free(inserter->values);
}
