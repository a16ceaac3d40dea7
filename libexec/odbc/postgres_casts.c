#include "postgres_casts.h"

#include "client/query_token.h"

static const char *cast_for(const char *type)
{
    struct span name = span_of(type);

    if (span_starts(name, SPAN("time")) || span_is(name, "date") || span_is(name, "uuid"))
        return "::text";
    return span_is(name, "money") ? "::numeric" : "";
}

static void add_name(struct buffer *to, const char *name)
{
    buffer_add_byte(to, '"');
    for (; *name; name++)
        buffer_add(to, *name == '"' ? SPAN("\"\"") : (struct span){name, 1});
    buffer_add_byte(to, '"');
}

/*
 * Where the statement itself begins, after the queries of its WITH clause. It gives the start of
 * the text if there is no WITH, or if a SEARCH or CYCLE clause hides the end.
 */
static const char *skip_with(const char *text)
{
    static const char *const with[] = {"WITH", NULL}, *const as[] = {"AS", NULL};
    static const char *const unclear[] = {"SEARCH", "CYCLE", NULL};
    bool follows_group = false;
    int depth = 0;

    if (!odbc_verb_is(text, with))
        return text;
    for (const char *at = text; at && *at; at = query_skip_token(at, DIALECT_ODBC)) {
        if (query_is_blank(at))
            continue;
        if (follows_group && *at != ',' && !odbc_verb_is(at, as))
            return odbc_verb_is(at, unclear) ? text : at;
        depth += (*at == '(') - (*at == ')');
        follows_group = *at == ')' && depth == 0;
    }
    return text;
}

/* The statement becomes the last query of its own WITH, since one that writes cannot be nested. */
enum sql_result postgres_cast_columns(struct odbc_statement *statement, struct error *error)
{
    static const char *const wrappable[] = {"SELECT", "WITH",   "VALUES", "TABLE",
                                            "INSERT", "UPDATE", "DELETE", NULL};
    SQLHSTMT handle = statement->handle;
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER selected = {0};
    SQLSMALLINT count = 0;
    bool casts = false;

    if (statement->text[0] != '(' && !odbc_verb_is(statement->text, wrappable))
        return SQL_DONE;
    enum sql_result result = odbc_judge(SQLNumResultCols(handle, &count), handle, error);
    const char *last = skip_with(statement->text);
    buffer_printf(&text, "%.*s%s sagabox_rows (", (int)(last - statement->text), statement->text,
                  last == statement->text ? "WITH" : ",");
    for (SQLUSMALLINT i = 1; i <= count; i++) {
        char name[256] = "", type[64] = "";
        SQLColAttribute(handle, i, SQL_DESC_NAME, name, sizeof name, NULL, NULL);
        SQLColAttribute(handle, i, SQL_DESC_TYPE_NAME, type, sizeof type, NULL, NULL);
        casts |= *cast_for(type) != '\0';
        buffer_printf(&text, "%sc%d", i > 1 ? ", " : "", i);
        buffer_printf(&selected, "%sc%d%s AS ", i > 1 ? ", " : "", i, cast_for(type));
        add_name(&selected, name);
    }
    if (result != SQL_DONE || !casts)
        return result;
    buffer_printf(&text, ") AS (%s\n) SELECT %s FROM sagabox_rows", last, buffer_text(&selected));
    return odbc_judge(SQLPrepare(handle, (SQLCHAR *)buffer_text(&text), SQL_NTS), handle, error);
}

/* In the hour that is repeated when clocks go back, the server takes the later instant. */
enum sql_result postgres_add_zone(struct buffer *time, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const char *local = arena_text(&arena, buffer_span(time));

    time->size = 0;
    return odbc_ask("SELECT ?::timestamptz::text", (const char *[]){local, NULL}, time, error);
}
