/* The binary form of stored things: numbers of varying length, and bytes after their count. */
#pragma once

#include "base/buffer.h"

static inline void pack_number(struct buffer *buffer, int64_t number)
{
    char *bytes = buffer_reserve(buffer, 10);
    uint64_t rest = (uint64_t)number;
    size_t size = 0;

    for (; rest >= 0x80; rest >>= 7)
        bytes[size++] = (char)(rest | 0x80);
    bytes[size++] = (char)rest;
    buffer->size += size;
}

static inline void pack_span(struct buffer *buffer, struct span bytes)
{
    pack_number(buffer, (int64_t)bytes.size);
    buffer_add(buffer, bytes);
}

/*
 * Reading past the end gives zeros and sets `damaged`, so one check after the last read is enough.
 */
struct unpacker {
    struct span rest;
    bool damaged;
};

static inline int64_t unpack_number(struct unpacker *from)
{
    uint64_t number = 0;

    for (size_t i = 0; i < from->rest.size && i < 10; i++) {
        unsigned char byte = (unsigned char)from->rest.data[i];
        number |= (uint64_t)(byte & 0x7F) << 7 * i;
        if (byte < 0x80) {
            from->rest = span_after(from->rest, i + 1);
            return (int64_t)number;
        }
    }
    *from = (struct unpacker){.damaged = true};
    return 0;
}

/* A number that must be from 0 to `most`: an enum, an index or a count. */
static inline size_t unpack_upto(struct unpacker *from, size_t most)
{
    uint64_t number = (uint64_t)unpack_number(from);

    if (number <= most)
        return (size_t)number;
    *from = (struct unpacker){.damaged = true};
    return 0;
}

static inline struct span unpack_span(struct unpacker *from)
{
    uint64_t size = (uint64_t)unpack_number(from);

    if (size > from->rest.size) {
        *from = (struct unpacker){.damaged = true};
        return (struct span){0};
    }
    struct span bytes = {from->rest.data, (size_t)size};
    from->rest = span_after(from->rest, bytes.size);
    return bytes;
}
