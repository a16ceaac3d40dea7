#include "base/checksum.h"

#include <stdlib.h>

/* xxHash is compiled in, since loading it would cost a lone put more than using it does. */
#define XXH_INLINE_ALL
#include <xxhash.h>

struct checksum {
    XXH3_state_t state;
};

uint32_t checksum_of(struct span bytes)
{
    return (uint32_t)XXH3_64bits(bytes.data, bytes.size);
}

/* The state needs more alignment than malloc gives. */
void checksum_begin(struct checksum **checksum)
{
    if (!*checksum && !(*checksum = aligned_alloc(_Alignof(struct checksum), sizeof **checksum)))
        abort();
    XXH3_INITSTATE(&(*checksum)->state);
    XXH3_64bits_reset(&(*checksum)->state);
}

void checksum_add(struct checksum *checksum, struct span bytes)
{
    XXH3_64bits_update(&checksum->state, bytes.data, bytes.size);
}

uint32_t checksum_end(const struct checksum *checksum)
{
    return (uint32_t)XXH3_64bits_digest(&checksum->state);
}
