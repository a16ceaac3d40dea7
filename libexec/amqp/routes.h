/*
 * The links that a port sends on, one for each address. They are kept from one call to the next.
 * Each takes a session, and a broker limits those: RabbitMQ 4 allows 64. If Proton is asked for one
 * too many, it writes nothing more on that connection.
 */
#pragma once

#include "broker.h"

/* Whether routes_find may be called for this address without routes_prune first. */
bool routes_have_room(struct span address);

/* The link to an address, which is attached if there is none. It need not be open. */
pn_link_t *routes_find(struct span address, int64_t deadline);

/* Frees the links that have failed, and all but the newest few. No delivery may be under way. */
void routes_prune(void);

/* Call this when the links have gone with their connection. */
void routes_forget(void);
