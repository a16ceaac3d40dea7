/*
 * POSIX extended regular expressions, on characters. They are respelled for PCRE2, since the C
 * library's matcher cannot be given a limit. Failures are faults (STATUS_ATTENTION).
 */
#pragma once

#include "base/error.h"

/* A pattern as PCRE2 spells it, and what is known of its cost. */
struct regex_spelling {
    bool spells_out_edges; /* the caller sets this to have \b and its kin follow our own \w */
    struct buffer text;
    bool has_edges;        /* it has a \b, \B, \< or \> */
    int64_t parts;         /* with its repetitions written out */
    int64_t longest_count; /* the largest M in an {M,N} */
    char perl_class;       /* the letter of a \s or \w in brackets, which POSIX reads otherwise */
};

/* Fills in a zeroed spelling. The caller releases its text, also after a failure. */
bool regex_respell(struct span pattern, struct regex_spelling *spelling, struct error *error);

/* For PCRE2: matches a character that its \w takes and ours does not, or the reverse. */
extern const char regex_disputed_letter[];

/* Whether a pattern matches anywhere in a text. Unless `lenient`, [\s] and [\w] are faults. */
bool regex_search(struct span pattern, struct span text, bool lenient, bool *matches,
                  struct error *error);
