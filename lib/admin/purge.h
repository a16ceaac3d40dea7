/* The purge that a person asks for: all at once, but in steps that hold nobody up. */
#pragma once

#include "journal/retention.h"

struct purge_order {
    struct retention retention;
    const char *archive; /* where to keep what is purged, or NULL */
    const char *note;    /* or NULL */
    bool dry;
    bool trusts_clock;
};

/* Keeps what is settled for so long from now on. */
bool purge_retain(struct journal *journal, struct retention retention, const char *note,
                  struct error *error);

/*
 * With an archive, nothing goes until that is durable, and then only what is in it; if there is
 * nothing to purge, none is written. Fails with STATUS_USAGE under a shifted clock, and with
 * STATUS_LATER under one that has jumped.
 */
bool purge_run(struct journal *journal, const struct purge_order *order,
               struct purge_totals *totals, struct error *error);
