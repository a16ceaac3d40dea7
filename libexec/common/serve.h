/*
 * A helper's side of process/packet.h. A helper is of no use once its tool has gone, so these
 * functions exit if they cannot write, or if input that they need never comes.
 */
#pragma once

#include "base/memory.h"
#include "process/packet.h"

struct served_call {
    struct span key;
    struct unpacker arguments;
};

/* The next packet, which lasts until another is read. False once the tool has closed its end. */
bool serve_packet(struct packet *packet);

/* The same for a call, which is put in the arena. */
bool serve_next(struct served_call *call, struct arena *arena);

/* Whether another call has begun to arrive. */
bool serve_has_more(void);

/* The data that follows a call or an item: at least one byte, and at most `most`. */
struct span serve_read(size_t most);

/* A call's next argument. */
const char *serve_text(struct served_call *call, struct arena *arena);

/* These two queue a packet. The outcome's output is in memory. */
void serve_send(enum packet_kind kind, struct span head, struct span rest);
void serve_reply(struct span key, const struct outcome *outcome);
void serve_flush(void);
