/* What a message takes from its own content, or from the message that it was before. */
#pragma once

#include "intake/reading.h"

/*
 * Applies --xsd, --require, --promote, --type-from, --key-from and --map, in order. Results last
 * until the next call. On failure the message is as it was, and STATUS_MALFORMED means it is bad.
 */
bool content_evaluate(struct reading *reading, struct message *message, struct error *error);

/* Takes an envelope's type, format, properties, cause and hops, where no option overrides them. */
void content_from_envelope(struct reading *reading, const struct message *envelope,
                           struct message *message);

/* Gives a record that is read again the place that it had in its file. */
void content_from_refused(const struct reading *reading, struct message *message);
