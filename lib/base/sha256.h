/* SHA-256 of spans, by libmd. */
#pragma once

#include "base/buffer.h"

#include <sha2.h>

enum { SHA256_SIZE = SHA256_DIGEST_LENGTH, SHA256_BLOCK = SHA256_BLOCK_LENGTH };

struct sha256 {
    SHA2_CTX context;
};

void sha256_begin(struct sha256 *hash);
void sha256_add(struct sha256 *hash, struct span bytes);
void sha256_end(struct sha256 *hash, char digest[SHA256_SIZE]);

void sha256_of(struct span bytes, char digest[SHA256_SIZE]);
