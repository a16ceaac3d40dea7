/*
 * Who put a message, as the head of its chunk has it. That is a user's name or, as for chown(1), a
 * number; or "caller" and the name by which mbox-serve knew the sender. No input can set it.
 */
#pragma once

#include "journal/journal.h"

/* This process's user. */
struct span user_of_process(const struct journal *journal, struct arena *arena);
struct span user_of_caller(const char *caller, struct arena *arena);

/* Who put a stored message. It is empty if a flow or the box itself published the message. */
struct span user_of_message(struct journal *journal, int64_t id, struct arena *arena);

/* Appends a stored user, for people to read. */
void user_describe(struct buffer *to, struct span user);
