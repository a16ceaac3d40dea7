/* The home folder, in which the helpers find a user's keys and passwords. */
#pragma once

#include "base/memory.h"

/* The folder that the account has in the password database, which need not be HOME. */
const char *home_of_account(void);

/* The path of a file under HOME or, if that is not set, under the account's folder. */
const char *home_path(const char *name, struct arena *arena);
