/* The consumer of flows: it activates instances, and keeps those that have something to do. */
#pragma once

#include "flow/run/instance.h"

/* The engine outlives the loop. */
void engine_init(struct engine *engine, struct loop *loop, bool sends);

struct consumer *runner_add(struct engine *engine, const struct queue *queue);

/* For a loop's find_consumers: adds the ports on which instances wait, if the engine sends. */
void runner_find_ports(struct engine *engine);
