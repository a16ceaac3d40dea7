/* ~/.netrc, for the helpers whose libraries do not read it as libcurl does. */
#pragma once

#include "base/memory.h"

/*
 * Finds the first entry that is for a host, and is not for another user than *user. Sets *user and
 * *password from it, in the arena. If there is no such entry or no such file, they stay as they
 * are.
 */
void netrc_find(const char *host, const char **user, const char **password, struct arena *arena);
