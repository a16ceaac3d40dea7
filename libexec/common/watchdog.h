/*
 * It is a database server that keeps time-outs, so a helper must hang up on one that has frozen.
 * Not every library tells which socket it uses, so these act on all that the helper has opened.
 */
#pragma once

#include <stdint.h>

/* Shuts the sockets down a few seconds after `timeout`, unless it is called again. NEVER ends that.
 */
void watchdog_expect(int64_t timeout);

/* Has the kernel notice a host that has gone, within about a minute. */
void watchdog_keep_alive(void);
