/*
 * Writes findings to a new zip or tar, with a folder for each that holds its body and its reason.
 * The findings are not changed, except for a line in their trail. The archive appears whole and
 * durable, or not at all.
 */
#pragma once

#include "process/packer.h"
#include "repair/repair.h"

/* Fails with STATUS_MISSING if a REF is no finding, and STATUS_ATTENTION if the file exists. */
bool export_run(struct change_request *request, const char *path, const struct criteria *criteria,
                struct error *error);

/* Adds a body to an archive, as a member. */
bool member_add(struct packer *packer, struct span name, const struct body *body, int64_t time,
                struct error *error);
