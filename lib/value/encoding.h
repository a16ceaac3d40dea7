/* Bytes as text: base64 (RFC 4648, standard alphabet, padded) and percent-encoding (RFC 3986). */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* Pieces can be added one after another if the size of each but the last is a multiple of 3. */
void base64_add(struct buffer *to, struct span bytes);

/* Decodes into the arena, passing over line ends. False if it is not base64. */
bool base64_decode(struct span text, struct arena *arena, struct span *bytes);

/* Appends text, encoding all but the unreserved characters and those in `kept`. */
void percent_add(struct buffer *to, struct span text, const char *kept);
