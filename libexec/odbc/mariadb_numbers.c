#include "mariadb_numbers.h"

#include "client/query_token.h"
#include "statement.h"

enum { MOST_DIGITS = 65, MOST_SCALE = 30 };

/* The start of the first token from here that is no blank or comment. */
static const char *skip_blanks(const char *at)
{
    while (at && query_is_blank(at))
        at = query_skip_token(at, DIALECT_ODBC);
    return at ? at : "";
}

static const char *next_token(const char *at)
{
    return skip_blanks(query_skip_token(at, DIALECT_ODBC));
}

static bool is_arithmetic(const char *token)
{
    return *token && strchr("+-*/%", *token);
}

static bool computes(const char *text)
{
    for (const char *at = skip_blanks(text); *at; at = next_token(at))
        if (is_arithmetic(at))
            return true;
    return false;
}

/* How many digits follow the point, or -1 if it is no number that a DECIMAL holds. */
static int scale_of(struct span text)
{
    span_take(&text, SPAN("-"));
    size_t whole = span_take_digits(&text).size;
    size_t scale = span_take(&text, SPAN(".")) ? span_take_digits(&text).size : 0;

    return whole > 0 && text.size == 0 && scale <= MOST_SCALE && whole + scale <= MOST_DIGITS
               ? (int)scale
               : -1;
}

/* Where the reading of a statement has come to. */
struct surroundings {
    const char *last, *second_last; /* tokens */
    bool in_condition;              /* so an = compares, and does not assign */
    bool in_list;                   /* of IN */
};

static void pass_token(struct surroundings *around, const char *token)
{
    static const char *const conditions[] = {"WHERE", "ON", "HAVING", NULL};
    static const char *const assignments[] = {"SET", "UPDATE", NULL};
    static const char *const lists[] = {"IN", NULL}, *const queries[] = {"SELECT", NULL};

    if (odbc_verb_is(token, conditions) || odbc_verb_is(token, assignments))
        around->in_condition = odbc_verb_is(token, conditions);
    if (*token == '(' || *token == ')' || odbc_verb_is(token, queries))
        around->in_list = *token == '(' && odbc_verb_is(around->last, lists);
    around->second_last = around->last;
    around->last = token;
}

static bool tests_equality(const struct surroundings *around, const char *next)
{
    char last = *around->last, second_last = *around->second_last;

    return around->in_condition &&
           ((around->in_list && (last == '(' || last == ',')) ||
            (last == '=' && second_last != '<' && second_last != '>') ||
            (last == '>' && (second_last == '<' || second_last == '=')) || *next == '=' ||
            !strncmp(next, "!=", 2) || !strncmp(next, "<>", 2) || !strncmp(next, "<=>", 3));
}

const char *mariadb_fit_numbers(const char *text, struct sql_value *values, size_t count,
                                struct arena *arena)
{
    struct surroundings around = {"", "", false, false};
    bool has_arithmetic = computes(text);
    struct buffer cast = {0};
    const char *copied = text;
    size_t i = 0;

    for (const char *at = skip_blanks(text), *next; *at && i < count; at = next) {
        next = next_token(at);
        if (*at == '?') {
            struct sql_value *value = &values[i++];
            bool is_operand = is_arithmetic(around.last) || is_arithmetic(next);
            bool is_compared = !is_operand && tests_equality(&around, next);
            bool is_decimal = value->kind == SQL_VALUE_NUMBER
                                  ? has_arithmetic && !is_compared
                                  : value->kind == SQL_VALUE_TEXT && is_operand;
            if (is_compared && value->kind == SQL_VALUE_BOOLEAN)
                *value = (struct sql_value){SQL_VALUE_TEXT, span_of(value->integer ? "1" : "0"), 0};
            else if (is_compared && value->kind == SQL_VALUE_INTEGER)
                value->kind = SQL_VALUE_TEXT;
            if (is_decimal && scale_of(value->text) >= 0) {
                buffer_printf(&cast, "%.*sCAST(? AS DECIMAL(%d, %d))", (int)(at - copied), copied,
                              MOST_DIGITS, scale_of(value->text));
                copied = at + 1;
            }
        }
        pass_token(&around, at);
    }
    if (copied == text)
        return text;
    buffer_add_text(&cast, copied);
    return arena_keep(&cast, arena).data;
}
