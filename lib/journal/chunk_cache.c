#include "journal/chunk_cache.h"

#include "base/memory.h"

/* Fetches the chunk that holds a message, or the first after it. */
static bool fetch(struct chunk_cache *chunk_cache, int64_t id)
{
    struct chunk *chunk = &chunk_cache->chunk;

    if (chunk_cache->messages && id >= chunk->first && id < chunk->first + chunk->n)
        return true;
    chunk_cache->messages = NULL;
    arena_reset(&chunk_cache->arena);
    if (chunk_find(chunk_cache->journal, id, chunk, &chunk_cache->arena))
        chunk_cache->messages = chunk_messages(chunk_cache->journal, chunk, 0, chunk->n,
                                               chunk_cache->loads, &chunk_cache->arena);
    return chunk_cache->messages;
}

const struct message *chunk_cache_get(struct chunk_cache *chunk_cache, int64_t id)
{
    if (!fetch(chunk_cache, id) || id < chunk_cache->chunk.first ||
        chunk_is_dropped(&chunk_cache->chunk, id - chunk_cache->chunk.first))
        return NULL;
    return &chunk_cache->messages[id - chunk_cache->chunk.first];
}

const struct message *chunk_cache_next(struct chunk_cache *chunk_cache, int64_t after)
{
    const struct message *message = NULL;

    while (!message && fetch(chunk_cache, after + 1)) {
        after = MAX(after + 1, chunk_cache->chunk.first);
        message = chunk_cache_get(chunk_cache, after);
    }
    return message;
}

void chunk_cache_release(struct chunk_cache *chunk_cache)
{
    chunk_cache->messages = NULL;
    arena_release(&chunk_cache->arena);
}
