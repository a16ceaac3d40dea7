/* What mbox-ls prints. A failure to read is the journal's, and one to write is the screen's. */
#pragma once

#include "expr/expression.h"
#include "report/standing.h"

struct listing {
    struct journal *journal;
    struct screen *screen;
    /* These narrow messages and instances. */
    const struct expression *where; /* or NULL; a message that it faults on does not match */
    struct words types;             /* globs, or none */
    int64_t queue;                  /* or 0 */
    enum state state;               /* or STATES */
};

void listing_glance(const struct listing *listing);
void listing_subs(const struct listing *listing);
void listing_flows(const struct listing *listing);
void listing_metrics(const struct listing *listing);
void listing_messages(const struct listing *listing);
void listing_instances(const struct listing *listing);

/* Writes the bytes that a ref's work would be given, to a terminal only as printable text. */
void listing_body(const struct listing *listing, int64_t ref);

/* Whether `where` and `types` let a message through. It may be NULL. */
bool listing_takes(const struct listing *listing, const struct message *message,
                   struct arena *arena);
