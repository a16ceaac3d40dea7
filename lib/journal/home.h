/*
 * Which hosts may do work that depends on a host's files. A place names those files, and its homes
 * are the hosts that are known to have them. A box in a directory has one host, and records none.
 *
 * A host is known by $SAGABOX_HOST, or else by its name. All that writes belongs in a transaction.
 */
#pragma once

#include "journal/journal.h"

struct host_files {
    int64_t ref;       /* of a script, or of a queue with message 0 */
    const char *what;  /* a destination, or a path; may be NULL */
    const char *where; /* the directory that a host must have to adopt it; may be NULL */
    bool exclusive;    /* its first home stays its only one */
};

/* Whether there can be other hosts at all. */
bool home_matters(const struct journal *journal);

/* A number for this host, or 0 if there can be no other. */
int64_t home_mark(const struct journal *journal);

/* Makes this host one of its homes, unless it is exclusive and has one. */
void home_add(struct journal *journal, const struct host_files *place);
void home_forget(struct journal *journal, const struct host_files *place);

/*
 * Whether this host is one of its homes. If not, the error, with STATUS_LATER, says which are. A
 * place that has none, as after a restore, is adopted by the first host that has its directory.
 */
bool home_check(struct journal *journal, const struct host_files *place, struct error *error);
