#include "flow/run/seal.h"

#include "base/random.h"

#include <endian.h>

/* A word at a time, since every save of every instance pays for it. */
static uint32_t checksum(struct span bytes)
{
    uint64_t sum = bytes.size, word;

    for (; bytes.size >= sizeof word; bytes = span_after(bytes, sizeof word)) {
        memcpy(&word, bytes.data, sizeof word);
        sum = random_derive(sum, le64toh(word));
    }
    return htole32((uint32_t)random_digest(sum, bytes));
}

void seal_add(struct buffer *bytes)
{
    uint32_t sum = checksum(buffer_span(bytes));

    buffer_add(bytes, (struct span){(const char *)&sum, sizeof sum});
}

struct unpacker seal_open(struct span sealed)
{
    if (sealed.size < sizeof(uint32_t))
        return (struct unpacker){.damaged = true};
    struct span bytes = {sealed.data, sealed.size - sizeof(uint32_t)};
    uint32_t sum = checksum(bytes);

    if (memcmp(bytes.data + bytes.size, &sum, sizeof sum) != 0)
        return (struct unpacker){.damaged = true};
    return (struct unpacker){.rest = bytes};
}
