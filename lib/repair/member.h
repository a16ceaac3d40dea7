/* A body as a member of an archive. */
#pragma once

#include "process/packer.h"
#include "value/message.h"

bool member_add(struct packer *packer, struct span name, const struct body *body, int64_t time,
                struct error *error);
