/* What an exported archive holds. */
#pragma once

#include "process/packer.h"
#include "repair/finding.h"

/* For a finding about one message: ID@QUEUE/reason.json, and body.EXT unless that is purged. */
bool export_add_members(struct packer *packer, struct chunk_cache *chunk_cache,
                        const struct finding *finding, struct error *error);
