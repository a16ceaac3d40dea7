/* Whole sources: compiling an expression or a template, and placing an error in one. */
#include "expr/expression.h"

#include "base/file.h"
#include "base/schedule.h"
#include "expr/tree.h"
#include "value/json.h"
#include "value/utf8.h"

enum { LONGEST_QUOTED = 200 };

/* Operators that people bring from other languages, and what to write instead. */
static const struct {
    const char *token;
    const char *remedy;
} mistakes[] = {
    {"=~", "write ~ for a glob, or matches(TEXT, REGEX)"},
    {"=", "write == to compare"},
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
    {"!", "write 'not'"},
    {"not", "write it first, as in: not .a in [1, 2]"},
};

void expression_unexpected(struct span source, size_t offset, const char *expected,
                           struct error *error)
{
    struct span rest = span_after(source, offset), word = token_name(rest), token = rest;

    if (rest.size == 0 || rest.data[0] == '\n') {
        error_fill(error, STATUS_MALFORMED, "expected %s, but %s ends", expected,
                   rest.size == 0 ? "the text" : "the line");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct span known = span_of(mistakes[i].token);
        if (word.size > 0 ? span_equal(word, known) : span_starts(rest, known)) {
            error_fill(error, STATUS_MALFORMED, "expected %s, not '%s'; %s", expected,
                       mistakes[i].token, mistakes[i].remedy);
            return;
        }
    }
    token.size = MAX(word.size, 1);
    error_fill(error, STATUS_MALFORMED, "expected %s, not '%.*s'", expected,
               SPAN_ARGS(utf8_prefix(token, LONGEST_QUOTED)));
}

/* Puts the source in front of the error. It is shortened, so that the cause still fits. */
static void add_source(struct span source, struct error *error)
{
    struct span start = utf8_prefix(source, LONGEST_QUOTED);

    error_add_context(error, "%.*s%s", SPAN_ARGS(start), start.size < source.size ? "..." : "");
}

bool expression_blame(const struct expression *expression, struct error *error)
{
    add_source(expression->source, error);
    return false;
}

void expression_locate(struct span source, size_t offset, struct error *error)
{
    error_add_context(error, "column %zu", 1 + utf8_count((struct span){source.data, offset}));
    if (source.size > 0)
        add_source(source, error);
}

const struct expression *expression_compile(struct span source, struct arena *arena,
                                            struct error *error)
{
    size_t offset = 0;

    return expression_parse_enclosed(arena_copy(arena, source), &offset, ENCLOSED_WHOLE, arena,
                                     error);
}

const struct expression *expression_compile_stored(struct span source, struct arena *arena,
                                                   struct error *error)
{
    size_t offset = 0;

    return expression_parse_enclosed(arena_copy(arena, source), &offset, ENCLOSED_STORED, arena,
                                     error);
}

struct span expression_source(const struct expression *expression)
{
    return expression->source;
}

/* The state of expression_fix_files, which rewrites the stylesheets' names in a source. */
struct fixing {
    const char *directory;
    const char *copied; /* the source is in `fixed` up to here */
    struct buffer fixed;
    struct arena *arena;
};

static void rewrite(struct fixing *fixing, const struct expression *literal, const char *text)
{
    buffer_add(&fixing->fixed,
               (struct span){fixing->copied, (size_t)(literal->source.data - fixing->copied)});
    json_add_string(&fixing->fixed, span_of(text));
    fixing->copied = literal->source.data + literal->source.size;
}

static bool fix_file(struct fixing *fixing, const struct function *function,
                     const struct expression *file, struct error *error)
{
    const char *name = arena_text(fixing->arena, file->value.text);
    const char *path = file_absolute(fixing->directory, name, fixing->arena);

    rewrite(fixing, file, path);
    return function->check_file(path, error);
}

static bool fix_calendar(struct fixing *fixing, const struct expression *calendar,
                         struct error *error)
{
    const char *given = arena_text(fixing->arena, calendar->value.text), *text = given;

    if (!schedule_fix_file(&text, fixing->directory, fixing->arena, error))
        return false;
    if (text != given)
        rewrite(fixing, calendar, text);
    return true;
}

/* Operands are in the order of their source text, so `fixed` is written from left to right. */
static bool fix_files(struct fixing *fixing, const struct expression *node, struct error *error)
{
    size_t i = 0;

    if (node->kind == EXPRESSION_CALL && strcmp(node->function->name, "next") == 0 &&
        node->operands->kind == EXPRESSION_LITERAL)
        return fix_calendar(fixing, node->operands, error);
    for (const struct expression *operand = node->operands; operand; operand = operand->next, i++) {
        bool is_file =
            node->kind == EXPRESSION_CALL && node->function->parameters[i] == PARAMETER_FILE;
        if (!(is_file ? fix_file(fixing, node->function, operand, error)
                      : fix_files(fixing, operand, error)))
            return false;
    }
    return true;
}

bool expression_fix_files(const char **source, const char *directory, struct arena *arena,
                          struct error *error)
{
    struct fixing fixing = {directory, *source, .arena = arena};
    size_t offset = 0;

    if (!*source)
        return true;
    const struct expression *expression =
        expression_parse_enclosed(span_of(*source), &offset, ENCLOSED_STORED, arena, error);
    bool ok = expression && fix_files(&fixing, expression, error);
    if (ok && fixing.fixed.size > 0)
        *source = arena_printf(arena, "%s%s", buffer_text(&fixing.fixed), fixing.copied);
    buffer_release(&fixing.fixed);
    return ok;
}

/* Takes the text up to the end or a brace that is not doubled. */
static struct span take_text(struct span source, size_t *at, struct arena *arena)
{
    struct buffer text = {0};

    for (; *at < source.size; ++*at) {
        char byte = source.data[*at];
        if (byte == '{' || byte == '}') {
            if (*at + 1 == source.size || source.data[*at + 1] != byte)
                break;
            ++*at;
        }
        buffer_add_byte(&text, byte);
    }
    return arena_keep(&text, arena);
}

const struct template_piece *template_compile(struct span source, struct arena *arena,
                                              struct error *error)
{
    struct template_piece *first = arena_new(arena, sizeof *first), *piece = first;
    size_t at = 0;

    source = arena_copy(arena, source);
    for (;;) {
        piece->text = take_text(source, &at, arena);
        if (at == source.size)
            return first;
        if (source.data[at++] == '}') {
            error_fill(error, STATUS_MALFORMED, "this '}' closes nothing; write }} for a brace");
            expression_locate(source, at - 1, error);
            return NULL;
        }
        if (!(piece->expression =
                  expression_parse_enclosed(source, &at, ENCLOSED_BRACES, arena, error)))
            return NULL;
        struct template_piece *next = arena_new(arena, sizeof *next);
        piece->next = next;
        piece = next;
    }
}

bool expression_only_picks(const struct expression *expression)
{
    for (const struct expression *operand = expression->operands; operand; operand = operand->next)
        if (!expression_only_picks(operand))
            return false;
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
    case EXPRESSION_VARIABLE:
    case EXPRESSION_PATH:
    case EXPRESSION_ARRAY:
    case EXPRESSION_OBJECT:
    case EXPRESSION_FIELD:
    case EXPRESSION_PROPERTY:
    case EXPRESSION_BUILT_IN:
    case EXPRESSION_INDEX:
        return true;
    default:
        return false;
    }
}

bool expression_reads_fields(const struct expression *expression)
{
    const struct expression *first = expression->operands;

    if (expression->kind == EXPRESSION_PATH && first->kind == EXPRESSION_SUBJECT && first->next &&
        first->next->kind != EXPRESSION_PROPERTY && first->next->kind != EXPRESSION_BUILT_IN)
        return true;
    for (const struct expression *operand = first; operand; operand = operand->next)
        if (expression_reads_fields(operand))
            return true;
    return false;
}
