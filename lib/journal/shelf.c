#include "journal/shelf.h"

#include "base/memory.h"

/* Fetches the chunk that holds a message, or the first after it. */
static bool fetch(struct shelf *shelf, int64_t id)
{
    struct chunk *chunk = &shelf->chunk;

    if (shelf->messages && id >= chunk->first && id < chunk->first + chunk->n)
        return true;
    shelf->messages = NULL;
    arena_reset(&shelf->arena);
    if (chunk_find(shelf->journal, id, chunk, &shelf->arena))
        shelf->messages =
            chunk_messages(shelf->journal, chunk, 0, chunk->n, shelf->loads, &shelf->arena);
    return shelf->messages;
}

const struct message *shelf_get(struct shelf *shelf, int64_t id)
{
    if (!fetch(shelf, id) || id < shelf->chunk.first ||
        chunk_is_dropped(&shelf->chunk, id - shelf->chunk.first))
        return NULL;
    return &shelf->messages[id - shelf->chunk.first];
}

const struct message *shelf_next(struct shelf *shelf, int64_t after)
{
    const struct message *message = NULL;

    while (!message && fetch(shelf, after + 1)) {
        after = MAX(after + 1, shelf->chunk.first);
        message = shelf_get(shelf, after);
    }
    return message;
}

void shelf_release(struct shelf *shelf)
{
    shelf->messages = NULL;
    arena_release(&shelf->arena);
}
