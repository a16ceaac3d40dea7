/* The end of a queue. */
#pragma once

#include "journal/queue.h"

/*
 * In a transaction: frees the name of a queue that has no routes and no unsettled work. Its row
 * stays, as an inert QUEUE_BUILT_IN, so that its id is not given again and the trail can name it.
 */
void retire_queue(struct journal *journal, const struct queue *queue);

static inline bool queue_is_retired(const struct queue *queue)
{
    return queue->kind == QUEUE_BUILT_IN && queue->id >= QUEUE_FIRST_DECLARED;
}
