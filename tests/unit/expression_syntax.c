/* Where an expression ends, what is said of a wrong one, and templates. */
#include "expression_check.h"

#include "expr/expression.h"

static const char *const endings[][2] = {
    {"$order to warehouse acked", " to warehouse acked"},
    {".order = $order.id", " = $order.id"},
    {". with {a: 1}", " with {a: 1}"},
    {".a .b", " .b"},
    {".a [0]", " [0]"},
    {"$order. Next", ". Next"},
    {"1 inside", " inside"},
    {"1 order", " order"},
    {".a + 1}.json", "}.json"},
    {"1 # note", " # note"},
    {"1\n+ 2", "\n+ 2"},
    {"1 \\\n + 2 by", " by"},
    {"[1, # one ]\n 2\n] where", " where"},
};

static const char *const mistakes[][2] = {
    {".a = 1", "column 4: expected an operator, not '='; write == to compare"},
    {".a && .b", "column 4: expected an operator, not '&&'; write 'and'"},
    {".a not in [1]",
     "column 4: expected an operator, not 'not'; write it first, as in: not .a in [1, 2]"},
    {"\"é\" \"b\"", "column 5: expected an operator, not '\"'"},
    {".a >", "column 5: expected a value, but the text ends"},
    {"(1", "column 3: expected ')', but the text ends"},
    {"[1 2]", "column 4: expected ',' or ']', not '2'"},
    {"{a 1}", "column 4: expected ':', not '1'"},
    {"{a: 1, a: 2}", "column 8: this name is given twice; remove one"},
    {"1 < .a < 5", "column 8: comparisons do not chain; join them with 'and'"},
    {"1 == not true", "column 6: 'not' cannot follow this operator; write (not ...)"},
    {".a == open", "column 7: unknown word open; write \"open\" for text, or .open for a field"},
    {"$a", "column 1: there are no variables here; write .name for a field, or env(\"NAME\")"},
    {"@", "column 2: expected a property's name, but the text ends"},
    {"..a", "column 2: two dots; a field is written .name"},
    {".5", "column 1: a digit after '.'; write 0.5 for a number, [0] for an element, or .\"1st\" "
           "for a name"},
    {"007", "column 1: 007 is not a number or a duration (ms s m h d); put text in quotes"},
    {"2w", "column 1: 2w is not a number or a duration (ms s m h d); put text in quotes"},
    {"1 + 'a", "column 5: this string is not closed; add a '"},
    {"\"a\\.\"", "column 3: unknown escape; write \\\\ for a backslash"},
    {"now", "column 1: now is a function; write now(), or for the field .now"},
    {"round()", "column 1: wrong number of arguments; write round(NUMBER[, PLACES])"},
    {"now(1)", "column 1: wrong number of arguments; write now()"},
    {"trim(1, 2, 3, 4)", "column 1: wrong number of arguments; write trim(TEXT)"},
    {"delivered(\"a\")", "column 1: delivered() belongs in a compensation block"},
    {"next(\"25:00\")", "column 6: \"25:00\" is not a time of day, such as \"23:30\""},
    {"matches(.a, '\\d')", "column 13: a POSIX regular expression has no \\d; write [0-9]"},
    {"matches(.a, '(a)\\1')", "column 13: an extended regular expression has no back-references"},
    {"matches(.a, '([[:alpha:])]{99}){99}')",
     "column 13: the regular expression is too large: written out, it may have 5000 parts, nested "
     "100 deep"},
};

static const char *const templates[][2] = {
    {"plain", "plain"},
    {"out/{.id}-{ @type ++ \"}\" }.json", "out/<.id>-<@type ++ \"}\">.json"},
    {"{{{ {a: 1}.a }}}", "{<{a: 1}.a>}"},
    {"a{.b", "65: a{.b: column 5: expected an operator or '}', but the text ends"},
    {"a{}", "65: a{}: column 3: expected a value, not '}'"},
    {"a}b", "65: a}b: column 2: this '}' closes nothing; write }} for a brace"},
};

/* What is left after the expression, or the offset and the text of the error. */
static const char *rest_after(const char *source, const struct expression_syntax *allowed)
{
    size_t offset = 0;
    struct error error;

    if (expression_parse(span_of(source), &offset, allowed, &arena, &error))
        return source + offset;
    return arena_printf(&arena, "at %zu: %s", offset, error.text);
}

static const char *compile(const char *source)
{
    struct error error;

    return expression_compile(span_of(source), &arena, &error) ? "ok" : failure(&error);
}

/* The pieces, with < > around each expression. */
static const char *pieces_of(const char *source)
{
    struct error error;
    const struct template_piece *piece = template_compile(span_of(source), &arena, &error);
    const char *shown = piece ? "" : failure(&error);

    for (; piece; piece = piece->next) {
        shown = arena_printf(&arena, "%s%.*s", shown, SPAN_ARGS(piece->text));
        if (piece->expression)
            shown = arena_printf(&arena, "%s<%.*s>", shown,
                                 SPAN_ARGS(expression_source(piece->expression)));
    }
    return shown;
}

static void check_bounds(void)
{
    const char *too_long =
        "at 0: more than 1000 operators in a row; 'in [...]' tests for many values";

    check_text("long", result_of(nested("1+", "1", "", 1000), false), "1001");
    check_text("too long", rest_after(nested("1+", "1", "", 100000), &syntax), too_long);
    check_text("too many []", rest_after(nested("", ".a", "[]", 100000), &syntax), too_long);
    check_text("long path", result_of(nested("", ".a", ".a", 100000), false), "null");
    check_text("deep", result_of(nested("(", "1", ")", 255), false), "1");
    check_text("too deep", rest_after(nested("[", "1", "]", 100000), &syntax),
               "at 256: nested more than 256 deep; simplify it");
    check_text("too many signs", rest_after(nested("-", ".a", "", 100000), &syntax),
               "at 256: nested more than 256 deep; simplify it");
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        check_text(endings[i][0], rest_after(endings[i][0], &syntax), endings[i][1]);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        check_text(mistakes[i][0], compile(mistakes[i][0]),
                   arena_printf(&arena, "65: %s: %s", mistakes[i][0], mistakes[i][1]));
    for (size_t i = 0; i < COUNT_OF(templates); i++)
        check_text(templates[i][0], pieces_of(templates[i][0]), templates[i][1]);
    check_text("newlines", compile(".a\nand .b\n"), "ok");
    check_text("cut", rest_after("1 +\n2", &syntax), "at 3: expected a value, but the line ends");
    check_text("variable", rest_after("1 + $nobody", &syntax), "at 4: no variable at 4");
    check_text("subject", rest_after(".a", &(struct expression_syntax){0}),
               "at 0: there is no message here for '.' or '@' to refer to; name a variable, as in "
               "$order.total");
    CHECK(strstr(compile("size(.a)"), "column 1: no function is called size; there are ack"));
    CHECK(strstr(compile("matches(.a, '(')"), "column 13: not a regular expression: "));
    check_bounds();
    return check_finish();
}
