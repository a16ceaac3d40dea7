/* A flow's text, and the cursor that reads it. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* A source is a flow's text, made the same whichever editor saved it. It lives in the arena. */
struct lex_source {
    const char *text; /* with no BOM, LF for each CRLF, and a NUL after it */
    size_t size;
    struct lex_line {
        size_t start;
        size_t saved_start; /* where it starts in the file as saved */
    } * lines;
    size_t line_count;
};

void lex_source_load(struct lex_source *source, struct span saved, struct arena *arena);

/* Says why the source cannot be a flow's text, and where that shows; NULL if it can be. */
const char *lex_source_defect(const struct lex_source *source, size_t *at);

/* The line, from 1, that an offset is in. */
size_t lex_source_line(const struct lex_source *source, size_t at);

/* Turns an offset in the text into one in the file as it was saved. */
size_t lex_source_saved_offset(const struct lex_source *source, size_t at);

/*
 * A lexer is a cursor in a text that ends at its only NUL. There is no stream of tokens, since what
 * a character means depends on whether a keyword, a command or an expression is due.
 */
struct lexer {
    const char *text;
    size_t at;
    size_t token_end; /* where `at` was before the space that lex_skip last passed */
    size_t space_end;
};

/* Passes blanks, continued line ends and a comment, and gives the new offset. */
size_t lex_skip(struct lexer *lexer);

/* Just after the last thing that was taken, whatever space has been passed since. */
size_t lex_taken_end(const struct lexer *lexer);

/* These all call lex_skip first. */
char lex_peek(struct lexer *lexer);
bool lex_at_line_end(struct lexer *lexer);
struct span lex_peek_name(struct lexer *lexer); /* letters, digits, _ and -; it may be empty */
struct span lex_peek_word(struct lexer *lexer); /* up to a blank, but short enough to quote */
bool lex_take_keyword(struct lexer *lexer, const char *keyword);
bool lex_take_byte(struct lexer *lexer, char byte);

/* Moves to the first word of the next line that has one. False at the end of the text. */
bool lex_skip_lines(struct lexer *lexer);

/* Whether a byte is one of those in `set`. The NUL never is. */
bool lex_is_one_of(char byte, const char *set);
bool lex_ends_word(char byte);

/* The size of the variable's name that the text starts with, or 0. */
size_t lex_identifier_size(const char *text);

/* The size of a backslash that ends its line, with any stray blanks and the newline, or 0. */
size_t lex_continuation_size(const char *text);

/* The size of the quoted or bracketed text that a text starts with, or 0 if it is never closed. */
size_t lex_group_size(const char *text);

/* The size of the $name, and the .field, @property and [index] after it, that this starts with. */
size_t lex_path_size(const char *text, bool in_quotes);

/* Moves to the end of the statement; or, if it never ends, to what is left open, giving false. */
bool lex_pass_statement(struct lexer *lexer);
