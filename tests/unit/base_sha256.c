/* A digest is the same however its bytes are cut into parts. */
#include "base/sha256.h"

#include <sha2.h>
#include <stdio.h>

enum { LONGEST = 5 * SHA256_BLOCK };

int main(void)
{
    char bytes[LONGEST], found[SHA256_SIZE];
    uint8_t wanted[SHA256_SIZE];

    for (size_t i = 0; i < LONGEST; i++)
        bytes[i] = (char)(i * 167 + 13);
    for (size_t size = 0; size <= LONGEST; size++) {
        SHA2_CTX other;
        SHA256Init(&other);
        SHA256Update(&other, (const uint8_t *)bytes, size);
        SHA256Final(wanted, &other);
        for (size_t cut = 0; cut <= size; cut++) {
            struct sha256 hash;
            sha256_begin(&hash);
            sha256_add(&hash, (struct span){bytes, cut});
            sha256_add(&hash, (struct span){bytes + cut, size - cut});
            sha256_end(&hash, found);
            if (memcmp(found, wanted, SHA256_SIZE) != 0) {
                printf("the digest of %zu bytes, cut after %zu, is wrong\n", size, cut);
                return 1;
            }
        }
    }
    return 0;
}
