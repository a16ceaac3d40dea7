/* Converts between AMQP messages and bodies with JSON properties, as sagabox-amqp(7) describes. */
#pragma once

#include "value/message.h"

#include <proton/engine.h>

/* A message that is being received. Zero it once; it may then be used for many messages. */
struct incoming {
    struct buffer encoded; /* emptied when it grows too large */
    int64_t size;
    bool is_whole;

    /* Set by incoming_decode. */
    struct buffer props; /* a JSON object */
    struct buffer body;
    int64_t digest; /* of all that its sender wrote, or 0 if the message has no id */
    bool is_first_delivery;
};

/*
 * Reads what has come of a link's next message, keeping at most `most` bytes of it. Once it is
 * whole this gives its delivery, which is unsettled; until then, NULL.
 */
pn_delivery_t *incoming_read(struct incoming *incoming, pn_link_t *link, int64_t most);

/* Fails with STATUS_MALFORMED if it is not AMQP, or has a value that JSON cannot hold. */
bool incoming_decode(struct incoming *incoming, struct error *error);

struct departure {
    struct span address, id, type, props, body;
    enum format format;
    const char *reply_to; /* if a reply is awaited; else NULL */
};

/* The bytes last until the next call. Fails with STATUS_ATTENTION for a property at fault. */
bool departure_encode(const struct departure *departure, struct span *encoded, struct error *error);

/* Appends the shortest digits that give this number back. */
void add_double(struct buffer *to, double number, bool is_single);
