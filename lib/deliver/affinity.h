/* Which hosts may deliver a port's messages: see journal/home.h. All belong in a transaction. */
#pragma once

#include "loop/loop.h"
#include "publish/settings.h"

/*
 * This host has declared a port with these settings. A command runs on every host that declares it
 * from the same directory. Files are written only by the first, since only one host can tell
 * whether a draft was delivered. A URL can be reached from anywhere.
 */
void affinity_declare(struct journal *journal, int64_t port, const struct settings *settings);

/* Whether this port can be limited to some hosts, so that others may not deliver to it. */
bool affinity_is_limited(struct journal *journal, const struct queue *port);

/* These set whether a consumer is `foreign`. */
void affinity_check_port(struct consumer *consumer, const struct queue *port);
void affinity_check_flow(struct consumer *consumer);

/* Records that this host has deployed the flow from this path. */
void affinity_deploy(struct journal *journal, int64_t flow, const char *path);
