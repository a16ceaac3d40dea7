/* Names that must never be given twice. */
#pragma once

#include "base/buffer.h"

/* Gives an unpredictable number above zero. */
int64_t random_id(void);

/* Gives a number that depends on every bit of both arguments, and is alike on every machine. */
uint64_t random_derive(uint64_t seed, uint64_t index);

/* Derives such a number from bytes. The digest is not cryptographic. */
uint64_t random_digest(uint64_t seed, struct span bytes);
