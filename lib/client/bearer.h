/*
 * The access token that a port's --token-command prints. It is kept in memory alone, until a server
 * refuses it. However many requests need one at a time, the command runs once for them all.
 */
#pragma once

#include "process/command.h"

struct bearer;

/* The caller owns a wait, and must not move it until `told` has been called. */
struct bearer_wait {
    /* Gets the token, or else NULL and why there is none. Both last only for the call. */
    void (*told)(void *context, const char *token, const struct outcome *failure);
    void *context;
    struct bearer_wait *next;
};

/* `command` is shell text. The bearer lives in the arena, which must outlast the supervisor. */
struct bearer *bearer_new(const char *command, const char *directory, int64_t timeout,
                          struct arena *arena);

/* Calls wait->told: at once if there is a token, or else when the command has ended. */
void bearer_get(struct bearer *bearer, struct supervisor *supervisor, struct bearer_wait *wait);

/* Forgets a token that was refused, unless another has replaced it already. */
void bearer_forget(struct bearer *bearer, const char *token);
