/* What mbox-ls and mbox-trace print. A failure to read is the journal's; to write, the screen's. */
#pragma once

#include "expr/expression.h"
#include "repair/refs.h"
#include "report/status.h"

struct listing {
    struct journal *journal;
    struct screen *screen;
    bool names_box; /* -b was given, so the commands that are suggested have it too */
    /* These narrow messages and instances. */
    const struct expression *where; /* or NULL; a message that it faults on does not match */
    struct words types;             /* globs, or none */
    int64_t queue;                  /* or 0 */
    enum instance_state state;      /* or STATES */
};

void listing_overview(const struct listing *listing);
void listing_subs(const struct listing *listing);
void listing_flows(const struct listing *listing);
void listing_metrics(const struct listing *listing);
void listing_page(const struct listing *listing);
void listing_messages(const struct listing *listing);
void listing_instances(const struct listing *listing);

/* Writes the bytes that a ref's work would be given, to a terminal only as printable text. */
void listing_body(const struct listing *listing, int64_t ref);

/* Whether `where` and `types` let a message through. It may be NULL. */
bool listing_takes(const struct listing *listing, const struct message *message,
                   struct arena *arena);

/* Adds the messages that a listing takes, but for those that are in another one's story anyway. */
void trace_find(const struct listing *listing, struct refs *refs);

/* One story after another: as tables, as JSON, or as one page. */
void trace_print(struct journal *journal, const struct refs *refs, bool html,
                 struct screen *screen);

/*
 * Prints whether what came of some refs has left, when, and for where. It says "not sent" only
 * where the trail proves that. listing->queue narrows it to one queue.
 */
void sent_print(const struct listing *listing, const struct refs *refs);
