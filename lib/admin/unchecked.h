/*
 * The messages that an erasure leaves although its filter could not rule them out. They may hold
 * the very data that was to be erased, so the person is told their ids.
 */
#pragma once

#include "admin/lineage.h"

/* Zero it. */
struct unchecked {
    struct refs unreadable; /* the filter faulted on these, or found no fields in them */
};

/*
 * Tries the filter on a message, as choice_matches does, and notes the message if the answer "no"
 * proves nothing.
 */
bool unchecked_matches(struct unchecked *unchecked, struct journal *journal,
                       const struct expression *filter, const struct message *message,
                       struct arena *arena);

/* Names on stderr the refused and the unreadable messages that are not in the followed lineage. */
void unchecked_tell(struct unchecked *unchecked, const struct lineage *erased);
void unchecked_release(struct unchecked *unchecked);
