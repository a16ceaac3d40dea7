/* Reading flows from their files, and storing them in the box with their ports and routes. */
#pragma once

#include "flow/syntax.h"
#include "journal/queue.h"

struct flow_file {
    const char *path; /* absolute, with no links in its directory */
    struct span source;
    const struct flow *flow;

    /* Set by deploy. */
    struct queue queue;
    bool is_new;
};

/* Whether an operand names a file, and not a deployed flow. */
bool flow_is_file(const char *operand);

/* Fails with STATUS_MALFORMED, and an empty text, if `diagnostics` has an error. */
bool flow_read(const char *operand, struct flow_file *file, struct buffer *diagnostics,
               struct arena *arena, struct error *error);

/* Fails with STATUS_MISSING if no flow of that name is deployed. */
bool flow_find(struct journal *journal, const char *name, struct queue *queue, struct arena *arena,
               struct error *error);

/* As flow_read, for the newest version of a deployed flow. */
bool flow_fetch(struct journal *journal, const char *name, struct flow_file *file,
                struct buffer *diagnostics, struct arena *arena, struct error *error);

/*
 * Deploys them all in one commit, or none. A file that has changed, or moved, is a new version.
 * The number of messages that were suspended as they were adopted is added to *suspended.
 */
bool deploy(struct journal *journal, struct flow_file *files, size_t count, int64_t *suspended,
            struct arena *arena, struct error *error);
