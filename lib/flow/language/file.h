/* Reading a flow from its file, or from the box. */
#pragma once

#include "flow/language/syntax.h"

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

/* Gives the directory where a flow's commands run, and its relative paths start. */
const char *flow_directory(const char *path, struct arena *arena);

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
 * Refuses the options of ports that deploying would refuse, such as a credential in a header. The
 * parser lets them pass, since it also reads versions that are stored already. Errors begin with
 * `name`.
 */
bool flow_check_ports(const char *name, const struct flow_file *file, struct error *error);
