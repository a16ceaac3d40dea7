/*
 * What mbox-ls and mbox-trace print. A failure to read sticks to the journal, and a failure to
 * write sticks to the screen.
 */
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

/*
 * Writes the body that a ref's delivery or instance would get. On a terminal, the body is made
 * printable.
 */
void listing_body(const struct listing *listing, int64_t ref);

/* Whether `where` and `types` let a message through. The message may be NULL. */
bool listing_takes(const struct listing *listing, const struct message *message,
                   struct arena *arena);

/*
 * Adds the messages that a listing takes, except those that appear in the trace of another of them.
 */
void trace_find(const struct listing *listing, struct refs *refs);

/* One story after another: as tables, as JSON, or as one page. */
void trace_print(struct journal *journal, const struct refs *refs, bool html,
                 struct screen *screen);

/*
 * Prints whether the messages that came of some refs have been sent, when, and where to. It says
 * "not sent" only where the trail proves that. listing->queue narrows it to one queue.
 */
void sent_print(const struct listing *listing, const struct refs *refs);
