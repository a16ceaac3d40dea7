#include "mariadb_time.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    CODE_WRONG_VALUE = 1292,
    TO_THE_MINUTE = sizeof "2000-01-01 00:00" - 1,
    TO_THE_SECOND = sizeof "2000-01-01 00:00:00" - 1,
};

/* Neighbouring rows are often of the same minute, so the last answer is kept. */
enum sql_result mariadb_add_zone(struct buffer *time, struct error *error)
{
    static struct buffer minute, offset;
    struct span start = {time->data, MIN(time->size, TO_THE_MINUTE)};
    const char *text = buffer_text(time);

    if (!span_equal(buffer_span(&minute), start)) {
        minute.size = offset.size = 0;
        enum sql_result result =
            odbc_ask("SELECT TIMESTAMPDIFF(MINUTE, CONVERT_TZ(?, @@time_zone, '+00:00'), ?)",
                     (const char *[]){text, text, NULL}, &offset, error);
        if (result != SQL_DONE)
            return result;
        buffer_add(&minute, start);
    }
    long minutes = strtol(buffer_text(&offset), NULL, 10);
    /* The zero date has no offset. */
    if (offset.size > 0)
        buffer_printf(time, "%c%02ld:%02ld", minutes < 0 ? '-' : '+', labs(minutes) / 60,
                      labs(minutes) % 60);
    return SQL_DONE;
}

/* Splits a time that ends in Z, +HH or +HH:MM into the local part and the seconds east of UTC. */
static bool split_zone(struct span text, struct span *local, int64_t *east)
{
    if (text.size <= TO_THE_SECOND || text.data[4] != '-' || text.data[TO_THE_MINUTE] != ':')
        return false;
    struct span rest = span_after(text, TO_THE_SECOND);
    if (span_take(&rest, SPAN(".")))
        span_take_digits(&rest);
    *local = (struct span){text.data, text.size - rest.size};
    *east = 0;
    if (span_is(rest, "Z"))
        return true;
    bool west = span_take(&rest, SPAN("-"));
    if (!west && !span_take(&rest, SPAN("+")))
        return false;
    for (int64_t unit = 3600, count; unit > 0 && rest.size > 0; unit /= 60) {
        struct span digits = span_cut(&rest, ':');
        if (digits.size != 2 || !span_to_count(digits, &count))
            return false;
        *east += (west ? -unit : unit) * count;
    }
    return rest.size == 0;
}

/* Converts a time to the session's zone. *text is empty if the server finds it is not a time. */
static enum sql_result make_local(struct span local, int64_t east, struct span *text,
                                  struct arena *arena, struct error *error)
{
    struct buffer answer = {0};
    enum sql_result result = odbc_ask(
        "SELECT CAST(CONVERT_TZ(CAST(? AS DATETIME(6)) - INTERVAL ? SECOND, '+00:00', @@time_zone) "
        "AS CHAR)",
        (const char *[]){arena_text(arena, local), arena_printf(arena, "%" PRId64, east), NULL},
        &answer, error);

    *text = arena_keep(&answer, arena);
    return result;
}

/*
 * The error quotes the value and names its column. If converting a value leaves the error the same,
 * that value was not the cause, and is put back.
 */
enum sql_result mariadb_retry_in_local_time(struct odbc_statement *statement,
                                            struct sql_value *values, struct arena *arena,
                                            struct error *error)
{
    enum sql_result result = SQL_REFUSED;

    for (size_t i = 0;
         i < statement->parameters && result == SQL_REFUSED && odbc.code == CODE_WRONG_VALUE; i++) {
        struct span given = values[i].text, local, converted;
        struct error before = *error;
        int64_t east;
        if (values[i].kind != SQL_VALUE_TEXT || !split_zone(given, &local, &east) ||
            !strstr(before.text, given.data))
            continue;
        if ((result = make_local(local, east, &converted, arena, error)) != SQL_DONE)
            return result;
        values[i].text = converted.size > 0 ? converted : given;
        result = odbc_statement_execute(statement, values, arena, error);
        if (result == SQL_REFUSED && strcmp(before.text, error->text) == 0)
            values[i].text = given;
        else
            i = SIZE_MAX; /* The server does not go through the values in order. */
    }
    return result;
}
