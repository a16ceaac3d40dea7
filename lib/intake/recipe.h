/* Intake options, checked and compiled. A recipe lives in an arena, and never changes. */
#pragma once

#include "expr/expression.h"
#include "intake/options.h"

struct promotion {
    struct span name;
    const struct expression *value;
};

struct recipe {
    struct intake_options options;
    struct span props;               /* those of -p, as a JSON object; or empty */
    const struct splitter *splitter; /* NULL: each input is one message */
    char separator;                  /* 0: it is found */
    bool insists;                    /* on `format` */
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
