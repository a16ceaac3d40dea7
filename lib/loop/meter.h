/* The progress of a run that drains a backlog. One that follows has no end, and shows none. */
#pragma once

#include "loop/loop.h"

/* After a turn. */
void meter_update(struct loop *loop);
