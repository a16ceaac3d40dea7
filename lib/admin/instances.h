/* What mbox-ctl does to single instances, which may be running. */
#pragma once

#include "repair/repair.h"

/* In a transaction: pauses an instance, or lets it go on. */
bool instance_pause(const struct change_request *request, int64_t ref, bool paused,
                    struct error *error);

/*
 * Stops the commands of the instances that are running, and then terminates all the instances, as
 * repair_run does.
 */
bool instances_terminate(struct change_request *request, const struct refs *refs,
                         struct error *error);
