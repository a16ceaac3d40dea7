/* The sizes past which an input is refused. --limit NAME=VALUE changes one for this process. */
#pragma once

#include "base/error.h"

enum limit {
    LIMIT_BODY,
    LIMIT_PARSED,
    LIMIT_UNPACKED,
    LIMIT_MEMBERS,
    LIMIT_DEPTH,
    LIMIT_BLOCKS,
    LIMIT_HOPS,
    LIMIT_KEYS,    /* keyed records in one request, whose commit cannot be cut into slices */
    LIMIT_RESERVE, /* free space that new work must leave; 0 picks it by the disk's size */
};

int64_t limit_of(enum limit limit);

/* Takes NAME=VALUE, where a size may end in K, M, G or T. */
bool limit_set(const char *setting, struct error *error);

/* Raises a limit to the most that it can be. */
void limit_lift(enum limit limit);

/* Fails with STATUS_ATTENTION, naming the limit and how to raise it, if `amount` is past it. */
bool limit_check(enum limit limit, int64_t amount, struct error *error);

/* Whether an error came from limit_check, so that trying again cannot help. */
bool limit_is_cause(const struct error *error);
