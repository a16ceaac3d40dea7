/*
 * Time-outs are enforced by the database server, so a helper must itself hang up on a server that
 * has frozen. Not every client library says which socket it uses, so these functions act on all the
 * sockets that the helper has opened.
 */
#pragma once

#include <stdint.h>

/*
 * Shuts the sockets down a few seconds after `timeout`, unless it is called again before then.
 * NEVER cancels that.
 */
void watchdog_expect(int64_t timeout);

/* Has the kernel notice a host that has gone, within about a minute. */
void watchdog_keep_alive(void);
