/* The indexes of messages in the table `name`: by cause and by pin. */
#include "journal/index.h"

#include "base/pack.h"
#include "journal/internal.h"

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
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER key = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, false, &arena);
    int64_t last = 0;

    for (int64_t i = 0; i < chunk->n; i++) {
        if (messages[i].cause == 0 || messages[i].cause / NEIGHBOURS == last / NEIGHBOURS)
            continue;
        last = messages[i].cause;
        struct name entry = entry_for(last, chunk->first, &key);
        change(journal, &entry);
    }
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
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER key = {0};
    struct name entry = entry_for(cause, after, &key);
    bool found = name_next(journal, &entry, &arena);

    return found ? entry.ref : 0;
}

/* The key of a message's pins. It has a fixed width, so that keys sort as ids do. */
static struct span key_of(int64_t message, struct arena *arena)
{
    return span_of(arena_printf(arena, "%011llx", (unsigned long long)message));
}

void pin_add(struct journal *journal, int64_t message, int64_t ref)
{
    SCOPED_ARENA arena = {0};

    name_put(journal, &(struct name){NAME_PIN, key_of(message, &arena), .ref = ref});
}

bool pin_next(struct journal *journal, int64_t first, int64_t end, struct name *pin,
              struct arena *arena)
{
    struct span limit = key_of(end, arena);

    if (!pin->space)
        *pin = (struct name){NAME_PIN, .key = key_of(first - 1, arena)};
    else if (name_next(journal, pin, arena))
        return true;
    return name_next_key(journal, pin, arena) && pin->key.size == limit.size &&
           memcmp(pin->key.data, limit.data, limit.size) < 0;
}
