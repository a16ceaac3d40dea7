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

/* Whether so much has come, on credit that was left over, that no more should be read for now. */
bool receive_is_full(void);

/* The links that these modules keep have gone with their connection. */
void receive_forget(void);
void send_forget(void);
