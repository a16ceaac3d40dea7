/*
 * A courier's side of courier.h. Requests come on stdin, a line of JSON each, and some have bytes
 * after them. A courier whose runner has gone has nobody to work for, so these functions exit.
 */
#pragma once

#include "base/memory.h"
#include "process/outcome.h"

/* The next request, in the arena. False once the runner has closed its end. */
bool serve_next(struct span *request, struct arena *arena);

/* Whether another request has begun to arrive. */
bool serve_has_more(void);

/* Reads the bytes after a request: at least one, and at most `most`. */
size_t serve_read(char *to, size_t most);

/* A request's members. One that is missing is NULL, or 0. */
const char *serve_text(struct span request, const char *name, struct arena *arena);
int64_t serve_number(struct span request, const char *name);

/*
 * Queues the reply to a request, from an outcome's kind, reason, timed_out, doubtful, retry_after
 * and output, which is in memory.
 */
void serve_reply(struct span request, const struct outcome *outcome, bool is_json);
void serve_flush(void);
