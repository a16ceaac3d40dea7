/*
 * Picks one server's keys out of an OpenSSH known_hosts file, for libcurl, which cannot be given
 * the whole: it asks the server only for the kind of key on the first line that may be its own,
 * takes any hashed line for such a one, and knows nothing of patterns or of @revoked.
 */
#pragma once

#include "base/buffer.h"

/* Appends a plain line for each key that the server may have, the best kind first. */
void known_hosts_select(struct span file, const char *host, const char *port, struct buffer *to);
