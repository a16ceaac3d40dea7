/* What mbox-ctl does to queues. An unknown name fails with STATUS_MISSING, changing nothing. */
#pragma once

#include "expr/expression.h"
#include "repair/repair.h"

/* A subscription, port or flow. */
bool operate_find(struct journal *journal, const char *name, struct queue *queue,
                  struct arena *arena, struct error *error);

/* Pauses these queues, or all if there are no names; or lets them go on. */
bool operate_pause(const struct change_request *request, const struct words *names, bool paused,
                   struct error *error);

/*
 * Removes a queue. Its backlog is discarded, and its instances terminated, only with `force`. A
 * drop that is cut short leaves the queue paused and without routes, for the next one to finish.
 */
bool operate_drop(struct change_request *request, const char *name, bool force,
                  struct error *error);

/* Gives a queue again, with new keys, the retained messages that both it and `where` match. */
bool operate_resend(struct change_request *request, const char *name,
                    const struct expression *where, struct error *error);
