/* Finding the work that is due. For loop.c, in its transaction. */
#pragma once

#include "loop/loop.h"

/* Offers a consumer's consumer what is due, and notes when more will be. */
void claim_due(struct consumer *consumer);

/* Makes ready what has come back by itself: lapsed leases; and suspends unclaimed replies. */
void claim_tidy(struct consumer *consumer);

/* Makes ready the work whose command could not be started. */
void claim_revive(struct consumer *consumer);
