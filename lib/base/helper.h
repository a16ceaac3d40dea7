/* Helper programs, which load the libraries that most runs do not need. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The path of libexec/sagabox/NAME beside the folder that this program is in. NULL on failure. */
const char *helper_locate(const char *name, struct arena *arena, struct error *error);
