/* A flow's text, made the same whichever editor saved it. All of it lives in the arena. */
#pragma once

#include "base/memory.h"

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

/* Why this cannot be a flow's text, and where that shows; NULL if it can be. */
const char *lex_source_defect(const struct lex_source *source, size_t *at);

/* The line, from 1, that an offset is in. */
size_t lex_source_line(const struct lex_source *source, size_t at);

/* The same place in the file as saved. */
size_t lex_source_saved_offset(const struct lex_source *source, size_t at);
