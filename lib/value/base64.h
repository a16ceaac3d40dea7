/* Base64 as RFC 4648 has it: the standard alphabet, with padding. */
#pragma once

#include "base/arena.h"

/* Pieces can be added one after another if the size of each but the last is a multiple of 3. */
void base64_add(struct buffer *to, struct span bytes);

/* Decodes into the arena, passing over line ends. False if it is not base64. */
bool base64_decode(struct span text, struct arena *arena, struct span *bytes);
