/*
 * Which hosts may do work that depends on a host's files. A place names those files, and its homes
 * are the hosts that are known to have them. A box in a directory has one host, and records none.
 *
 * A host is known by $SAGABOX_HOST, or else by its name. Call the functions that write in a
 * transaction.
 */
#pragma once

#include "journal/journal.h"

struct host_files {
    int64_t ref;       /* of a script, or of a queue with message 0 */
    const char *what;  /* a destination, or a path; may be NULL */
    const char *where; /* the directory that a host must have to adopt it; may be NULL */
    bool exclusive;    /* its first home stays its only one */
};

/* Whether other hosts can use the box at all, which they can only if it is on a server. */
bool home_matters(const struct journal *journal);

/* A number for this host, or 0 if there can be no other. */
int64_t home_mark(const struct journal *journal);

/* Makes this host a home of the place, unless the place is exclusive and has one already. */
void home_add(struct journal *journal, const struct host_files *place);
void home_forget(struct journal *journal, const struct host_files *place);

/*
 * Whether this host is a home of the place. If not, the error has STATUS_LATER and names the homes.
 * A place that has none, as after a restore, is adopted by the first host that has its directory.
 */
bool home_check(struct journal *journal, const struct host_files *place, struct error *error);
