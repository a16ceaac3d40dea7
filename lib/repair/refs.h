/* The REFs that a command line names. */
#pragma once

#include "base/options.h"
#include "expr/expression.h"
#include "journal/journal.h"

struct refs {
    int64_t *items;
    size_t count;
};

/*
 * Reads the operands, in which "-" stands for the lines of stdin: bare REFs, or another tool's
 * JSON. Fails with STATUS_MISSING unless the box knows every one, and with STATUS_MALFORMED for a
 * line that names nothing. Release the result either way.
 */
bool refs_read(struct journal *journal, const struct operands *operands, struct refs *refs,
               struct error *error);

/* Sorts the refs, and drops repeats. A delivery is dropped too if its whole message is named. */
void refs_sort(struct refs *refs);
bool refs_include(const struct refs *sorted, int64_t ref);
void refs_release(struct refs *refs);

static inline bool refs_are_given(const struct operands *operands)
{
    return operands->words.count + operands->command.count > 0;
}

/*
 * Whether a message matches a filter. A box holds messages of every shape, so a message on which
 * the filter faults simply does not match. A body that cannot be read makes the journal fail.
 */
bool choice_matches(struct journal *journal, const struct expression *filter,
                    const struct message *message, struct arena *arena);
