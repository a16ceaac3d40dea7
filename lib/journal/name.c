#include "journal/name.h"

#include "base/sha256.h"
#include "journal/foresight.h"
#include "journal/internal.h"

static enum record_layout layout_of(enum name_space space)
{
    return space == NAME_PORT_LINE     ? LAYOUT_OPTIONS
           : space == NAME_SOURCE      ? LAYOUT_SOURCE
           : space == NAME_SCRIPT_STEP ? LAYOUT_SCRIPT_STEP
                                       : LAYOUT_NAME;
}

bool name_read(struct journal *journal, struct db_rows *row, struct name *name, struct arena *arena)
{
    name->ref = db_integer(row);
    name->seq = db_integer(row);
    name->at = db_integer(row);
    name->data = db_copy(row, arena);
    return stored_layout(journal, row, "a record in the table name", layout_of(name->space));
}

static bool read_only_row(struct journal *journal, struct db_rows *row, struct name *name,
                          struct arena *arena)
{
    bool known = name_read(journal, row, name, arena);

    db_done(row);
    return known;
}

struct span name_source_key(enum source_record kind, struct span key, struct arena *arena)
{
    static const char *const tags[] = {
        [SOURCE_RECORD_CLAIM] = "claim:",  [SOURCE_RECORD_REMOTE_CLAIM] = "remote:",
        [SOURCE_RECORD_KEPT] = "kept:",    [SOURCE_RECORD_ROW] = "row:",
        [SOURCE_RECORD_LEASE] = "taking:", [SOURCE_RECORD_UNCONFIRMED] = "unconfirmed:",
        [SOURCE_RECORD_MOUNT] = "mount:"};
    struct buffer tagged = {0};

    buffer_add_text(&tagged, tags[kind]);
    buffer_add(&tagged, key);
    return arena_keep(&tagged, arena);
}

bool name_next(struct journal *journal, struct name *name, struct arena *arena)
{
    enum foresight_answer foreseen = foresight_next(journal, name, arena);

    if (foreseen != FORESIGHT_UNKNOWN)
        return foreseen == FORESIGHT_FOUND;
    struct db_rows *row =
        db_query(journal->db,
                 "SELECT ref, seq, at, data, layout FROM name WHERE space = ?1 AND key = ?2 AND "
                 "(ref, seq) > (?3, ?4) ORDER BY ref, seq LIMIT 1",
                 INTEGER(name->space), INDEXED(name->key), INTEGER(name->ref), INTEGER(name->seq));

    return row && read_only_row(journal, row, name, arena);
}

bool name_find(struct journal *journal, enum name_space space, struct span key, struct name *name,
               struct arena *arena)
{
    *name = (struct name){.space = space, .key = key, .ref = INT64_MIN};
    return name_next(journal, name, arena);
}

bool name_next_key(struct journal *journal, struct name *name, struct arena *arena)
{
    struct db_rows *row =
        db_query(journal->db,
                 "SELECT key, ref, seq, at, data, layout FROM name WHERE space = ?1 AND "
                 "key > coalesce(?2, '') ORDER BY key, ref, seq LIMIT 1",
                 INTEGER(name->space), INDEXED(name->key));

    if (!row)
        return false;
    name->key = db_copy(row, arena);
    return read_only_row(journal, row, name, arena);
}

/* The least key that comes after all those which start with a prefix. */
static struct span end_of_prefix(struct span prefix, struct buffer *end)
{
    buffer_add(end, prefix);
    while (end->size > 0 && ++end->data[end->size - 1] == 0)
        end->size--;
    return buffer_span(end);
}

size_t name_read_page(struct journal *journal, enum name_space space, struct span prefix,
                      struct span last, struct name page[NAME_PAGE], struct arena *arena)
{
    SCOPED_BUFFER end = {0};
    size_t count = 0;

    _Static_assert(NAME_PAGE == 32, "the query has this number");
    for (struct db_rows *row =
             db_query(journal->db,
                      "SELECT key, ref, seq, at, data, layout FROM name WHERE space = ?1 AND "
                      "key > ?2 AND key < ?3 ORDER BY key, ref, seq LIMIT 32",
                      INTEGER(space), BYTES(last), BYTES(end_of_prefix(prefix, &end)));
         row; row = db_next(row)) {
        page[count] = (struct name){space, .key = db_copy(row, arena)};
        count += name_read(journal, row, &page[count], arena);
    }
    return count;
}

void name_put(struct journal *journal, const struct name *name)
{
    foresight_note_put(journal, name);
    db_upsert(journal->db, "name", "?1, ?2, ?3, ?4, ?5, ?6, ?7", 4,
              "(space, key, ref, seq) DO UPDATE SET at = excluded.at, data = excluded.data",
              INTEGER(name->space), INDEXED(name->key), INTEGER(name->ref), INTEGER(name->seq),
              INTEGER(journal->time), BYTES(name->data), INTEGER(layout_of(name->space)));
}

void name_delete(struct journal *journal, const struct name *name)
{
    struct db_write write =
        DB_DELETE("name", "space = ?1 AND key = ?2 AND ref = ?3 AND seq = ?4", false);

    write.key_width = 4;
    foresight_note_delete(journal, name);
    db_write(journal->db, &write,
             DB_ARGUMENTS(INTEGER(name->space), INDEXED(name->key), INTEGER(name->ref),
                          INTEGER(name->seq)));
}

void name_delete_under(struct journal *journal, enum name_space space, struct span prefix)
{
    SCOPED_BUFFER end = {0};

    db_delete(journal->db, "name", "space = ?1 AND key >= ?2 AND key < ?3", INTEGER(space),
              BYTES(prefix), BYTES(end_of_prefix(prefix, &end)));
}

/* A long key's start is kept, so that a search by prefix still finds it. */
struct span key_shorten(struct span key, struct short_key *room)
{
    enum { KEPT = sizeof room->bytes - SHA256_SIZE };

    memcpy(room->bytes, key.data, KEPT);
    sha256_of(key, room->bytes + KEPT);
    return (struct span){room->bytes, sizeof room->bytes};
}

struct span key_indexed(struct span key, struct arena *arena)
{
    return key.size > sizeof(struct short_key)
               ? key_shorten(key, arena_take(arena, sizeof(struct short_key)))
               : key;
}
