/* SHA-256, with the processor's own instructions where it has them. */
#pragma once

#include "base/buffer.h"

enum { SHA256_SIZE = 32, SHA256_BLOCK = 64 };

struct sha256 {
    uint32_t state[8];
    uint64_t size;
    uint8_t rest[SHA256_BLOCK]; /* the bytes after the last whole block */
};

void sha256_begin(struct sha256 *hash);
void sha256_add(struct sha256 *hash, struct span bytes);
void sha256_end(struct sha256 *hash, char digest[SHA256_SIZE]);

void sha256_of(struct span bytes, char digest[SHA256_SIZE]);
