#include "pg_dialect.h"

#include <inttypes.h>

enum sql_result pg_judge_state(struct span state, bool writing)
{
    static const struct {
        const char *prefix;
        enum sql_result result;
    } classes[] = {
        {"08P01", SQL_REFUSED},     {"08", SQL_UNAVAILABLE},
        {"40", SQL_AGAIN},          {"53", SQL_UNAVAILABLE},
        {"55P03", SQL_UNAVAILABLE}, {"57014", SQL_TIMED_OUT},
        {"57", SQL_UNAVAILABLE},    {"58", SQL_UNAVAILABLE},
        {"XX000", SQL_REFUSED}, /* what extensions give for bad data, unless they choose a code */
        {"XX", SQL_UNAVAILABLE},
    };

    /*
     * If we did not ask for a read-only transaction, this error means that the server is a standby
     * for now.
     */
    if (writing && span_is(state, "25006"))
        return SQL_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (span_starts(state, span_of(classes[i].prefix)))
            return classes[i].result;
    return SQL_REFUSED;
}

void pg_add_settings(struct buffer *to, const struct transaction_plan *plan)
{
    if (plan->isolation != SQL_ISOLATION_DEFAULT)
        buffer_printf(to, "SET TRANSACTION ISOLATION LEVEL %s;",
                      sql_isolation_name(plan->isolation));
    if (!plan->writing)
        buffer_add_text(to, "SET TRANSACTION READ ONLY;");
    buffer_printf(to, "SET LOCAL lock_timeout = %" PRId64 ";", plan->patience);
    /* This makes the server free our locks if this host dies. */
    buffer_add_text(to, "SET LOCAL idle_in_transaction_session_timeout = '2min';");
    /* With these settings a value's text is exact, and means the same to every server. */
    buffer_add_text(to, "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"
                        "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;"
                        "SET LOCAL array_nulls = on; SET LOCAL xmloption = content;");
    /* This makes a commit durable. */
    buffer_add_text(to, "SELECT set_config('synchronous_commit', 'on', true) "
                        "WHERE current_setting('synchronous_commit') = 'off'");
}

const char *pg_limit_time(int64_t timeout, struct arena *arena)
{
    if (timeout == 0)
        return "SET LOCAL statement_timeout = DEFAULT";
    return arena_printf(arena, "SET LOCAL statement_timeout = %" PRId64, MIN(timeout, INT32_MAX));
}

void pg_write_statements(struct sql_driver *driver, const char *table, bool numbered)
{
    static struct arena arena;
    const char *first = numbered ? "$1" : "?", *second = numbered ? "$2" : "?";

    arena_reset(&arena);
    driver->claim = arena_printf(&arena,
                                 "INSERT INTO %s (key, at) SELECT json_array_elements_text(%s), %s "
                                 "ON CONFLICT DO NOTHING RETURNING key",
                                 table, first, second);
    driver->recall = arena_printf(&arena, "SELECT response FROM %s WHERE key = %s", table, first);
    /* An UPDATE may scan the table, and so put unrelated serializable transactions in conflict. */
    driver->remember = arena_printf(&arena,
                                    "INSERT INTO %s (response, key, at) VALUES (%s, %s, 0) "
                                    "ON CONFLICT (key) DO UPDATE SET response = excluded.response",
                                    table, first, second);
    driver->sweep = arena_printf(&arena,
                                 "DELETE FROM %s WHERE key = ANY (ARRAY(SELECT key FROM %s "
                                 "WHERE at < %s ORDER BY at LIMIT 5000 FOR UPDATE SKIP LOCKED))",
                                 table, table, first);
}

bool pg_check_text(struct span text, struct error *error)
{
    return !span_has(text, '\0') ||
           error_set(error, STATUS_IO, "a value has a NUL, which PostgreSQL cannot take as text");
}
