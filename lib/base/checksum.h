/* The checksum of stored bytes, against damage: the low 32 bits of XXH3. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

uint32_t checksum_of(struct span bytes);

/*
 * The same checksum for bytes that come in parts. checksum_begin allocates *checksum if that is
 * NULL, and resets it. The caller free()s it at the end.
 */
struct checksum;
void checksum_begin(struct checksum **checksum);
void checksum_add(struct checksum *checksum, struct span bytes);
uint32_t checksum_end(const struct checksum *checksum);
