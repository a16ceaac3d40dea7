/* A checksum after what an instance stores of itself, since changed bytes could still be read. */
#pragma once

#include "base/pack.h"

/* Appends the checksum of all that the buffer holds. */
void seal_add(struct buffer *bytes);

/* What comes before the checksum. It is damaged if they differ. */
struct unpacker seal_open(struct span sealed);
