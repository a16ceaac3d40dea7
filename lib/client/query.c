#include "client/query.h"

#include "value/json.h"
#include "value/utf8.h"

#include <strings.h>

struct query_parameter {
    struct span name;
    const struct expression *field;
    struct query_parameter *next;
};

static bool check_verb(struct span verb, struct error *error)
{
    static const char *const banned[] = {"ABORT", "ATTACH",  "BEGIN",   "COMMIT",   "COPY",
                                         "END",   "PREPARE", "RELEASE", "ROLLBACK", "SAVEPOINT",
                                         "START", "USE",     "XA"};

    for (size_t i = 0; i < COUNT_OF(banned); i++)
        if (verb.size == strlen(banned[i]) && !strncasecmp(verb.data, banned[i], verb.size))
            return error_set(error, STATUS_MALFORMED,
                             "%s cannot be used: the statements run in a transaction that sagabox "
                             "begins and ends, on one database",
                             banned[i]);
    return true;
}

static bool add_parameter(struct query *query, struct span name, enum dialect dialect,
                          struct buffer *text, struct arena *arena, struct error *error)
{
    struct query_parameter **link = (struct query_parameter **)&query->parameters;
    int number = 1;

    /* In PostgreSQL each parameter has one type, so a name that is used twice is bound twice. */
    for (; *link; number++)
        link = &(*link)->next;
    *link = arena_new(arena, sizeof **link);
    (*link)->name = arena_copy(arena, name);
    if (dialect == DIALECT_ODBC)
        buffer_add_text(text, " ?");
    else
        buffer_printf(text, " %c%d", dialect == DIALECT_POSTGRES ? '$' : '?', number);
    return ((*link)->field = expression_compile(
                span_of(arena_printf(arena, ".\"%.*s\"", SPAN_ARGS(name))), arena, error));
}

/* Reads up to a semicolon. Its text stays empty if there is nothing but blanks. */
static bool read_statement(const char **at, enum dialect dialect, struct query *query,
                           struct arena *arena, struct error *error)
{
    static const char *const marks[] = {
        [DIALECT_SQLITE] = "$?@:", [DIALECT_POSTGRES] = "$", [DIALECT_ODBC] = "?"};
    bool ok = true;
    struct buffer text = {0};

    for (const char *end; ok && **at && **at != ';'; *at = end) {
        if (!(end = query_skip_token(*at, dialect))) {
            ok = error_set(error, STATUS_MALFORMED, "this is never closed: %.40s", *at);
            break;
        }
        struct span token = {*at, (size_t)(end - *at)};
        if (text.size == 0 && query_is_blank(*at))
            continue;
        if (span_is(token, ":") && dialect == DIALECT_SQLITE && *end == '"')
            ok = error_set(error, STATUS_MALFORMED,
                           "a :name cannot be quoted; first give the field a name of letters, "
                           "digits and underscores, with --map or in a flow's `with`");
        else if (token.size == 1 && strchr(marks[dialect], **at))
            ok = error_set(error, STATUS_MALFORMED, "write each value as :name, not as %.*s",
                           (int)(query_skip_word(end) - *at), *at);
        else if (**at == ':' && query_is_letter((*at)[1]))
            ok = add_parameter(query, span_after(token, 1), dialect, &text, arena, error);
        else if ((ok = text.size > 0 || check_verb(token, error)))
            buffer_add(&text, token);
    }
    query->text = arena_keep(&text, arena);
    return ok;
}

const struct query *query_compile(const char *source, enum dialect dialect, struct arena *arena,
                                  struct error *error)
{
    const struct query *first = NULL, **link = &first;

    if (!utf8_valid(span_of(source))) {
        error_fill(error, STATUS_MALFORMED, "the statement is not UTF-8");
        return NULL;
    }
    for (const char *at = source; *at; at += *at == ';') {
        struct query *query = arena_new(arena, sizeof *query);
        if (!read_statement(&at, dialect, query, arena, error))
            return NULL;
        if (query->text.size > 0) {
            *link = query;
            link = &query->next;
        }
    }
    if (!first)
        error_fill(error, STATUS_MALFORMED, "there is no statement");
    return first;
}

/*
 * A missing field is a fault, so that a misspelled name does not pass for NULL. Only a null that
 * the body spells out is bound as NULL.
 */
static bool add_value(const struct query_parameter *parameter, const struct evaluation *evaluation,
                      struct buffer *to, struct error *error)
{
    const struct message *message = evaluation->subject;
    struct span body = {message->body.bytes, (size_t)message->body.size}, found;
    struct value value;

    if (!expression_evaluate(parameter->field, evaluation, &value, error))
        return false;
    if (value.kind == VALUE_NULL &&
        !(message->format == FORMAT_JSON && json_trim(body).data[0] == '{' &&
          json_find(json_trim(body), parameter->name, &found)))
        return error_set(error, STATUS_ATTENTION,
                         "there is no such field; to bind NULL, give the field the value null, as "
                         "{%s: .%s} does",
                         parameter->name.data, parameter->name.data);
    return value_add_json(value, to, evaluation->arena, error);
}

bool query_bind(const struct query *query, const struct message *message, struct buffer *to,
                struct error *error)
{
    struct message loaded = *message;
    SCOPED_ARENA arena = {0};
    struct evaluation evaluation = {.arena = &arena, .subject = &loaded};
    struct span bytes = {0};
    bool ok = body_load(&message->body, &arena, &bytes, error);

    loaded.body = body_of(bytes);
    for (; ok && query; query = query->next) {
        buffer_add_byte(to, '[');
        json_add_string(to, query->text);
        buffer_add_text(to, ",[");
        for (const struct query_parameter *each = query->parameters; ok && each;
             each = each->next) {
            ok = add_value(each, &evaluation, to, error) ||
                 error_context(error, ":%s", each->name.data);
            buffer_add_text(to, each->next ? "," : "");
        }
        buffer_add_text(to, query->next ? "]]," : "]]");
    }
    return ok;
}

struct span query_fields(const struct query *query, struct arena *arena)
{
    struct buffer names = {0};

    buffer_add_byte(&names, '[');
    for (; query; query = query->next)
        for (const struct query_parameter *each = query->parameters; each; each = each->next) {
            json_element(&names);
            json_add_string(&names, each->name);
        }
    buffer_add_byte(&names, ']');
    return arena_keep(&names, arena);
}
