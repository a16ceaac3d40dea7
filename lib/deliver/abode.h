/* Which hosts may deliver a port's messages: see journal/home.h. All belong in a transaction. */
#pragma once

#include "deliver/loop.h"

/*
 * This host has declared a port with these settings. A command runs on every host that declares it
 * from the same directory. Files are written only by the first, since only one host can tell
 * whether a draft was delivered. A URL can be reached from anywhere.
 */
void abode_declare(struct journal *journal, int64_t port, const struct settings *settings);

/* Whether there can be hosts that may not deliver to it. */
bool abode_is_limited(struct journal *journal, const struct queue *port);

/* These set whether a lane is `foreign`. */
void abode_check_port(struct lane *lane, const struct queue *port);
void abode_check_flow(struct lane *lane);

/* This host has deployed the flow from this path. */
void abode_deploy(struct journal *journal, int64_t flow, const char *path);
