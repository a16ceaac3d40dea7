/* Keeping bad messages out of a pipe: good envelopes go from stdin to stdout, the rest to a person.
 */
#pragma once

#include "base/options.h"
#include "journal/journal.h"

struct filter_options {
    struct words requirements; /* expressions */
    const char *xsd;           /* a schema's path, or NULL */
    const char *test;          /* shell text, or NULL */
    int64_t max_attempts;      /* or UNSET */
};

/* Fails with STATUS_MALFORMED if a requirement or the schema is unsound. It touches nothing. */
bool filter_check(const struct filter_options *options, struct error *error);

/*
 * A bad envelope's delivery is suspended, and a bad envelope with no receipt is kept as a refused
 * input. Bad envelopes, and lines that are not envelopes, are reported on stderr and raise *status.
 */
bool filter_run(struct journal *journal, const struct filter_options *options, enum status *status,
                struct error *error);
