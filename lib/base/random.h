/* Names that must never be given twice. */
#pragma once

#include "base/buffer.h"

/* Above zero, and unpredictable. */
int64_t random_id(void);

/* A number that depends on every bit of both, and is the same on every machine. */
uint64_t random_derive(uint64_t seed, uint64_t index);

/* The same, of some bytes. It is no match for an adversary. */
uint64_t random_digest(uint64_t seed, struct span bytes);
