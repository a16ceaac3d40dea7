/* What a regular expression must satisfy before the C library is trusted with it. */
#pragma once

#include "base/error.h"

/* Fails with STATUS_ATTENTION on what that would misread, or need endless time or memory for. */
bool pattern_check(struct span pattern, struct error *error);
