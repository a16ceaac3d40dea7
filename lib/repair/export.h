/*
 * Writes findings to a new zip or tar, a folder for each with its body and its reason. They stay
 * as they are, but for a line in the trail. The archive appears whole and durable, or not at all.
 */
#pragma once

#include "repair/repair.h"

/* Fails with STATUS_MISSING if a REF is no finding, and STATUS_ATTENTION if the file exists. */
bool export_run(struct mandate *mandate, const char *path, const struct criteria *criteria,
                struct error *error);
