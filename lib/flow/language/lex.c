#include "flow/language/lex.h"

#include "expr/expression.h"
#include "value/utf8.h"

#include <ctype.h>

void lex_source_load(struct lex_source *source, struct span saved, struct arena *arena)
{
    size_t from = saved.size - utf8_skip_bom(saved).size, size = 0,
           count = 1 + (size_t)span_count(saved, '\n');
    char *text = arena_take(arena, saved.size + 1);
    struct lex_line *lines = arena_take(arena, count * sizeof *lines), *line = lines;

    *line = (struct lex_line){0, from};
    for (size_t i = from; i < saved.size; i++) {
        if (saved.data[i] == '\r' && (i + 1 == saved.size || saved.data[i + 1] == '\n'))
            continue;
        text[size++] = saved.data[i];
        if (saved.data[i] == '\n')
            *++line = (struct lex_line){size, i + 1};
    }
    text[size] = '\0';
    *source = (struct lex_source){text, size, lines, count};
}

static bool is_utf16(struct span text)
{
    return span_starts(text, SPAN("\xFF\xFE")) || span_starts(text, SPAN("\xFE\xFF")) ||
           (text.size >= 4 && text.data[0] && !text.data[1] && text.data[2] && !text.data[3]);
}

const char *lex_source_defect(const struct lex_source *source, size_t *at)
{
    *at = 0;
    if (is_utf16((struct span){source->text, source->size}))
        return "this file is UTF-16; save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8";
    *at = strlen(source->text);
    if (*at < source->size)
        return "a NUL byte cannot stand in a flow; save the file as UTF-8 text";
    *at = strcspn(source->text, "\r");
    if (*at < source->size)
        return "a carriage return stands alone here; save the file with LF or CRLF line ends";
    return NULL;
}

size_t lex_source_line(const struct lex_source *source, size_t at)
{
    size_t low = 0, high = source->line_count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (source->lines[middle].start <= at)
            low = middle;
        else
            high = middle;
    }
    return low + 1;
}

size_t lex_source_saved_offset(const struct lex_source *source, size_t at)
{
    const struct lex_line *line = &source->lines[lex_source_line(source, at) - 1];

    return line->saved_start + (at - line->start);
}

enum { LONGEST_QUOTED = 40 };

bool lex_is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

bool lex_ends_word(char byte)
{
    return !byte || lex_is_one_of(byte, " \t\n");
}

static size_t name_size(const char *text)
{
    size_t size = 0;

    while (expression_is_name_byte(text[size]))
        size++;
    return size;
}

size_t lex_identifier_size(const char *text)
{
    return isdigit((unsigned char)*text) ? 0 : name_size(text);
}

size_t lex_continuation_size(const char *text)
{
    if (*text != '\\')
        return 0;
    size_t size = 1 + strspn(text + 1, " \t");

    return text[size] == '\n' ? size + 1 : 0;
}

size_t lex_skip(struct lexer *lexer)
{
    const char *text = lexer->text;
    size_t at = lexer->at;

    lexer->token_end = lex_taken_end(lexer);
    for (;;) {
        at += strspn(text + at, " \t");
        if (text[at] != '\\' || text[at + 1] != '\n')
            break;
        at += 2;
    }
    if (text[at] == '#' && (at == 0 || lex_ends_word(text[at - 1])))
        at += strcspn(text + at, "\n");
    return lexer->at = lexer->space_end = at;
}

size_t lex_taken_end(const struct lexer *lexer)
{
    return lexer->at == lexer->space_end ? lexer->token_end : lexer->at;
}

char lex_peek(struct lexer *lexer)
{
    return lexer->text[lex_skip(lexer)];
}

bool lex_at_line_end(struct lexer *lexer)
{
    return lex_ends_word(lex_peek(lexer));
}

struct span lex_peek_name(struct lexer *lexer)
{
    struct span name = {lexer->text + lex_skip(lexer), 0};

    while (expression_is_name_byte(name.data[name.size]) || name.data[name.size] == '-')
        name.size++;
    return name;
}

struct span lex_peek_word(struct lexer *lexer)
{
    struct span word = {lexer->text + lex_skip(lexer), 0};

    while (!lex_ends_word(word.data[word.size]) && word.size <= LONGEST_QUOTED)
        word.size++;
    return utf8_prefix(word, LONGEST_QUOTED);
}

bool lex_take_keyword(struct lexer *lexer, const char *keyword)
{
    struct span name = lex_peek_name(lexer);

    if (!span_is(name, keyword) || lex_is_one_of(name.data[name.size], "./"))
        return false;
    lexer->at += name.size;
    return true;
}

bool lex_take_byte(struct lexer *lexer, char byte)
{
    if (lex_peek(lexer) != byte)
        return false;
    lexer->at++;
    return true;
}

bool lex_skip_lines(struct lexer *lexer)
{
    while (lex_take_byte(lexer, '\n'))
        continue;
    return lex_peek(lexer) != '\0';
}

static size_t quoted_size(const char *text, bool escapes)
{
    for (size_t size = 1; text[size]; size++) {
        if (text[size] == *text)
            return size + 1;
        size += escapes && text[size] == '\\' && text[size + 1];
    }
    return 0;
}

size_t lex_group_size(const char *text)
{
    if (lex_is_one_of(*text, "'\""))
        return quoted_size(text, *text == '"');
    for (size_t size = 1, depth = 1; text[size];) {
        size_t step = 1;

        if (lex_is_one_of(text[size], "'\""))
            step = quoted_size(text + size, true);
        else if (text[size] == '#' && lex_ends_word(text[size - 1]))
            step = strcspn(text + size, "\n");
        else if (lex_is_one_of(text[size], "([{"))
            depth++;
        else if (lex_is_one_of(text[size], ")]}") && --depth == 0)
            return size + 1;
        if (step == 0)
            break;
        size += step;
    }
    return 0;
}

size_t lex_path_size(const char *text, bool in_quotes)
{
    size_t size = 1 + lex_identifier_size(text + 1);

    for (;;) {
        size_t dot = lex_is_one_of(text[size], ".@"), step = 0;
        const char *next = text + size + dot;

        if (dot ? *next == '"' && !in_quotes : *next == '[')
            step = lex_group_size(next);
        else if (dot)
            step = name_size(next);
        if (step == 0)
            return size;
        size += dot + step;
    }
}

bool lex_pass_statement(struct lexer *lexer)
{
    while (!lex_at_line_end(lexer)) {
        const char *next = lexer->text + lexer->at;
        size_t step = lex_continuation_size(next);

        if (lex_is_one_of(*next, "'\"([{"))
            step = lex_group_size(next);
        else if (step == 0)
            step = *next == '\\' && next[1] ? 2 : 1;
        if (step == 0)
            return false;
        lexer->at += step;
    }
    return true;
}
