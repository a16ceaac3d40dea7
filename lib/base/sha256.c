#include "base/sha256.h"

void sha256_begin(struct sha256 *hash)
{
    SHA256Init(&hash->context);
}

void sha256_add(struct sha256 *hash, struct span bytes)
{
    SHA256Update(&hash->context, (const uint8_t *)bytes.data, bytes.size);
}

void sha256_end(struct sha256 *hash, char digest[SHA256_SIZE])
{
    SHA256Final((uint8_t *)digest, &hash->context);
}

void sha256_of(struct span bytes, char digest[SHA256_SIZE])
{
    struct sha256 hash;

    sha256_begin(&hash);
    sha256_add(&hash, bytes);
    sha256_end(&hash, digest);
}
