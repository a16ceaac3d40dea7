/* Intake options, checked and compiled. A recipe lives in an arena, and never changes. */
#pragma once

#include "base/options.h"
#include "expr/expression.h"
#include "format/split.h"

/* The options that say how an input is read. They are stored with whatever is refused. */

struct intake_options {
    const char *type;
    struct words props;
    const char *key;
    const char *format;
    const char *port;
    int64_t delay;
    const char *priority;
    int64_t expires;

    /* The stages, in order. */
    bool unpack;
    struct words members;
    const char *through;
    int64_t timeout;
    const char *unavailable_on;
    const char *unknown_on;
    const char *encoding;
    struct split_options split;
    bool envelopes;
    const char *xsd;
    struct words requires;
    struct words promotes;
    const char *type_from;
    const char *key_from;
    const char *map;

    bool strict;
};

/* Appends their tables to `groups`, which ends in a zeroed one. */
void intake_add_options(struct intake_options *options, struct option_group *groups);

/* What it takes to read a refused body again. */
struct rereading {
    struct intake_options options;
    const char *path;      /* NULL for stdin */
    const char *member;    /* NULL outside an archive */
    const char *directory; /* where --through runs */
    bool record;           /* the body is one record, and not all of an input */
};

void rereading_pack(struct rereading *rereading, struct buffer *to);

/*
 * Returns false if an option is unknown. That cannot happen with options read from the journal,
 * which has already ruled it out.
 */
bool rereading_unpack(struct rereading *rereading, struct span packed, struct arena *arena);

struct promotion {
    struct span name;
    const struct expression *value;
};

struct recipe {
    struct intake_options options;
    struct span props;               /* those of -p, as a JSON object; or empty */
    const struct splitter *splitter; /* NULL: each input is one message */

    int64_t priority;

    bool insists; /* --format was given, so each message must be in `format` */
    enum format format;

    bool evaluates; /* it has an expression or a schema */
    const struct expression **requires;
    struct promotion *promotions;
    const struct expression *type_from;
    const struct expression *key_from;
    const struct expression *map;
};

/*
 * Fails with STATUS_USAGE; or STATUS_MALFORMED or STATUS_MISSING for an expression, a schema or a
 * stylesheet. The paths of those files become absolute in its options, which may be stored.
 */
bool recipe_compile(struct recipe *recipe, const struct intake_options *options,
                    struct arena *arena, struct error *error);

/* Fails with `status` unless this can be a type or a property's name. Errors call it `what`. */
bool recipe_check_name(struct span name, const char *what, enum status status, struct error *error);
