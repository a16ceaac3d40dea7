/* The names of delivered files. Message data can choose one only within the port's directory. */
#pragma once

#include "expr/expression.h"

/* Files whose names start with this are ours: the port's drafts, and a spool's claims. */
#define FILENAME_OWN_PREFIX ".sagabox"

struct filename {
    const char *directory; /* the template's text up to the last / before an expression */
    const struct template_piece *rest;
};

bool filename_compile(const char *template, struct filename *filename, struct arena *arena,
                      struct error *error);

/* A template with a relative path put under `base`. */
const char *filename_fix(const char *template, const char *base, struct arena *arena);

/* A path relative to the directory. A template that ends in / gets `usual` after it. */
bool filename_fill(const struct filename *filename, const struct message *message,
                   const char *usual, struct buffer *path, struct error *error);
