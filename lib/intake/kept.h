/*
 * --keep: files stay where they are, and the commit that takes one remembers it under NAME_SOURCE.
 * It is new again once its contents or its mtime change.
 */
#pragma once

#include "intake/survey.h"

/* Commits those of some files that are new and ready. Overlapping runs take turns. */
bool kept_take(struct spool *spool, const struct spool_file *files, size_t count,
               struct error *error);
