/*
 * The one protocol between a tool and a helper program: packets on the helper's stdin and stdout.
 * Each is a header and then bytes, whose fields are in the form of base/pack.h. helper.h is the
 * tool's side, and libexec/common/serve.h the helper's.
 *
 * A helper need not wait to be asked. It may send items for as long as a call stays unanswered, or
 * from its start if it is given a file to read, as `unpack` is.
 */
#pragma once

#include "base/pack.h"
#include "process/outcome.h"

enum packet_kind {
    PACKET_CALL,  /* a key, and then the arguments that this helper takes */
    PACKET_REPLY, /* the key of the call that it ends, and the outcome */
    PACKET_ITEM,  /* something begins, such as a file or an archive's member; this describes it */
    PACKET_DATA,  /* more bytes of the last item or call */
    PACKET_WANT,  /* the key of a concurrent call, which is ready for more of its attachment */
};

struct packet {
    enum packet_kind kind;
    struct span bytes;
};

/* Appends a packet whose bytes are in two parts. */
static inline void packet_add(struct buffer *to, enum packet_kind kind, struct span head,
                              struct span rest)
{
    const uint64_t header[] = {kind, head.size + rest.size};

    buffer_add(to, (struct span){(const char *)header, sizeof header});
    buffer_add(to, head);
    buffer_add(to, rest);
}

/* Moves the first packet out of *bytes, unless some of it has yet to come. */
static inline bool packet_take(struct span *bytes, struct packet *packet)
{
    uint64_t header[2];

    if (bytes->size < sizeof header)
        return false;
    memcpy(header, bytes->data, sizeof header);
    if (header[1] > bytes->size - sizeof header)
        return false;
    *packet = (struct packet){(enum packet_kind)header[0],
                              {bytes->data + sizeof header, (size_t)header[1]}};
    *bytes = span_after(*bytes, sizeof header + packet->bytes.size);
    return true;
}

/* Reads what serve_reply has packed, and gives its key. The outcome points into the packet. */
static inline struct span packet_read_reply(struct packet packet, struct outcome *outcome)
{
    struct unpacker from = {.rest = packet.bytes};
    struct span key = unpack_span(&from);

    *outcome = (struct outcome){.kind = (enum outcome_kind)unpack_number(&from)};
    outcome->timed_out = unpack_number(&from);
    outcome->doubtful = unpack_number(&from);
    outcome->retry_after = unpack_number(&from);
    outcome->reason = unpack_span(&from);
    outcome->props = unpack_span(&from);
    outcome->output = body_of(from.rest);
    return key;
}
