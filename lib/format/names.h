/* The names of files and members, which may be any bytes. */
#pragma once

#include "base/options.h"

/* A path less its folders. NULL gives NULL. */
const char *names_base(const char *path);

/* Whether a name, which may be NULL, ends in one of ".a .b .c", in any letter case. */
bool names_have_extension(const char *name, const char *extensions);

/* Whether one of the globs, if there are any, matches all of a path or its last part. */
bool names_match(const struct words *globs, const char *path);
