#include "journal/internal.h"

#include <sha2.h>

/* Its start is kept, so that a search by prefix still finds it. */
struct span key_shorten(struct span key, struct short_key *room)
{
    enum { KEPT = sizeof room->bytes - SHA256_DIGEST_LENGTH };
    SHA2_CTX digest;

    memcpy(room->bytes, key.data, KEPT);
    SHA256Init(&digest);
    SHA256Update(&digest, (const uint8_t *)key.data, key.size);
    SHA256Final((uint8_t *)room->bytes + KEPT, &digest);
    return (struct span){room->bytes, sizeof room->bytes};
}
