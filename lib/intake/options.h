/* The options that say how an input is read. They are stored with whatever is refused. */
#pragma once

#include "base/options.h"

struct intake_options {
    const char *type;
    struct words props;
    const char *key;
    const char *format;
    const char *port;
    int64_t delay;

    /* The stages, in order. */
    bool unpack;
    struct words members;
    const char *through;
    const char *encoding;
    const char *split;
    const char *separator;
    int64_t header_line;
    bool decimal_comma;
    bool envelopes;
    const char *xsd;
    struct words requires;
    struct words promotes;
    const char *type_from;
    const char *key_from;
    const char *map;

    bool strict;
};

extern const struct option_row intake_option_rows[];

/* What it takes to read a refused body again. */
struct rereading {
    struct intake_options options;
    const char *path;      /* NULL for stdin */
    const char *member;    /* NULL outside an archive */
    const char *directory; /* where --through runs */
    bool record;           /* the body is one record, and not all of an input */
};

void rereading_pack(struct rereading *rereading, struct buffer *to);

/* False if an option is unknown, which the journal has ruled out for those that it has read. */
bool rereading_unpack(struct rereading *rereading, struct span packed, struct arena *arena);
