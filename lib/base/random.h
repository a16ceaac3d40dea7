/* Names that must never be given twice. */
#pragma once

#include <stdint.h>

/* Above zero, and unpredictable. */
int64_t random_id(void);

/* A number that depends on every bit of both, and is the same on every machine. */
uint64_t random_derive(uint64_t seed, uint64_t index);
