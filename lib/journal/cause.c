#include "journal/cause.h"

#include "base/pack.h"
#include "journal/name.h"

enum { NEIGHBOURS = 64 };

static struct name entry_for(int64_t cause, int64_t chunk, struct buffer *key)
{
    key->size = 0;
    pack_number(key, cause / NEIGHBOURS);
    return (struct name){.space = NAME_CAUSE, .key = buffer_span(key), .ref = chunk};
}

static void for_each_entry(struct journal *journal, const struct chunk *chunk,
                           void (*change)(struct journal *, const struct name *))
{
    struct arena arena = {0};
    struct buffer key = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, false, &arena);
    int64_t last = 0;

    for (int64_t i = 0; i < chunk->n; i++) {
        if (messages[i].cause == 0 || messages[i].cause / NEIGHBOURS == last / NEIGHBOURS)
            continue;
        last = messages[i].cause;
        struct name entry = entry_for(last, chunk->first, &key);
        change(journal, &entry);
    }
    buffer_release(&key);
    arena_release(&arena);
}

void cause_index(struct journal *journal, const struct chunk *chunk)
{
    for_each_entry(journal, chunk, name_put);
}

void cause_forget(struct journal *journal, const struct chunk *chunk)
{
    for_each_entry(journal, chunk, name_delete);
}

int64_t cause_next_chunk(struct journal *journal, int64_t cause, int64_t after)
{
    struct arena arena = {0};
    struct buffer key = {0};
    struct name entry = entry_for(cause, after, &key);
    bool found = name_next(journal, &entry, &arena);

    buffer_release(&key);
    arena_release(&arena);
    return found ? entry.ref : 0;
}
