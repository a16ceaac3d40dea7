/* The indexes of messages in the table `name`: by put key, by cause and by pin. */
#include "journal/index.h"

#include "base/pack.h"
#include "journal/internal.h"

void put_key_add(struct buffer *to, const struct message *message)
{
    pack_span(to, message->type);
    pack_span(to, message->key);
}

enum put_key_use put_key_use(struct journal *journal, const struct message *message,
                             struct span digest, int64_t *earlier)
{
    enum put_key_use use = PUT_KEY_NEW;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER key = {0};
    struct name first, other;

    put_key_add(&key, message);
    if (name_find(journal, NAME_PUT_KEY, buffer_span(&key), &first, &arena)) {
        use = PUT_KEY_DUPLICATE;
        if (span_equal(first.data, digest)) {
            *earlier = first.ref;
        } else if (name_find(journal, NAME_CONFLICT, digest, &other, &arena)) {
            *earlier = other.ref;
        } else {
            use = PUT_KEY_CONFLICT;
            *earlier = first.ref;
            name_put(journal, &(struct name){NAME_CONFLICT, digest, .ref = message->id});
        }
    }
    if (use != PUT_KEY_DUPLICATE)
        name_put(journal, &(struct name){NAME_PUT_KEY, first.key, message->id, .data = digest});
    return use;
}

int64_t put_key_first(struct journal *journal, const struct message *message)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER key = {0};
    struct name first;

    put_key_add(&key, message);
    return name_find(journal, NAME_PUT_KEY, buffer_span(&key), &first, &arena) ? first.ref : 0;
}

void put_key_forget(struct journal *journal, const struct message *message)
{
    SCOPED_BUFFER key = {0};

    put_key_add(&key, message);
    db_write(journal->db,
             &(struct db_write){
                 "name",
                 .sql = "DELETE FROM name WHERE space = ?1 AND ref = ?2 AND "
                        "key = (SELECT data FROM name WHERE space = ?3 AND key = ?4 AND ref = ?2)"},
             DB_ARGUMENTS(INTEGER(NAME_CONFLICT), INTEGER(message->id), INTEGER(NAME_PUT_KEY),
                          INDEXED(buffer_span(&key))));
    name_delete(journal, &(struct name){NAME_PUT_KEY, buffer_span(&key), .ref = message->id});
}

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

/* Of a fixed width, so that keys sort as ids do. */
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
