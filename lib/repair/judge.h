/* Whether an envelope may pass poison-check --filter. */
#pragma once

#include "expr/expression.h"
#include "process/command.h"
#include "repair/filter.h"
#include "value/envelope.h"

enum ruling {
    RULING_GOOD,
    RULING_BAD,
    RULING_LATER, /* the test cannot tell just now */
    RULING_HALT,  /* nor could it for any other */
};

struct judge {
    const struct sieve *sieve;
    const struct expression **requirements;
    const char *schema;
    struct supervisor host;
    struct arena arena;
};

/* Without a journal, it only compiles. Close it even if this fails. */
bool judge_open(struct judge *judge, const struct sieve *sieve, struct journal *journal,
                struct error *error);
void judge_close(struct judge *judge);

/* Unless it is good, `why` gets the reason. */
enum ruling judge_envelope(struct judge *judge, const struct envelope *envelope, int64_t ref,
                           struct buffer *why, struct arena *arena);
