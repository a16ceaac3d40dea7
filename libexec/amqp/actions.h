/*
 * The calls of client/amqp.h, on the open connection. Each takes the arguments that follow the
 * action, and gives an outcome that is in the arena.
 */
#pragma once

#include "../common/serve.h"
#include "client/amqp.h"

struct outcome receive_take(struct unpacker *arguments, struct arena *arena);
struct outcome receive_accept(struct unpacker *arguments, struct arena *arena);
struct outcome receive_await(struct unpacker *arguments, struct arena *arena);
struct outcome send_messages(struct unpacker *arguments, struct arena *arena);

/* Whether so many messages have come between calls that the socket should be left unread. */
bool receive_is_full(void);

/* Call this when the receiving link has gone with its connection. */
void receive_forget(void);
