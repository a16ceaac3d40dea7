#include "journal/chunk.h"

#include "base/memory.h"
#include "base/pack.h"
#include "journal/internal.h"

#define SELECT_CHUNK                                                                               \
    "SELECT first, n, at, type, input, records, blob, place, dropped, head, entries, layout FROM " \
    "chunk "

void chunk_pack_head(struct buffer *to, const struct chunk_head *head)
{
    pack_number(to, (int64_t)head->nonce);
    pack_span(to, head->props);
    pack_number(to, head->record);
    pack_number(to, head->hops);
    pack_number(to, head->columns);
    pack_number(to, head->delay);
    pack_span(to, head->port);
    pack_number(to, head->held);
}

bool chunk_unpack_head(const struct chunk *chunk, struct chunk_head *head)
{
    struct unpacker from = {.rest = chunk->head};

    head->nonce = (uint64_t)unpack_number(&from);
    head->props = unpack_span(&from);
    head->record = unpack_number(&from);
    head->hops = unpack_number(&from);
    head->columns = unpack_number(&from);
    head->delay = unpack_number(&from);
    head->port = unpack_span(&from);
    head->held = unpack_number(&from);
    return !from.damaged;
}

int64_t chunk_next_id(struct journal *journal)
{
    int64_t next = db_only(db_query(
        journal->db, "SELECT first + n FROM chunk ORDER BY first DESC LIMIT 1", NO_ARGUMENTS));
    int64_t floor = count_floor(journal);

    return MAX(next, floor);
}

void chunk_insert(struct journal *journal, const struct chunk *chunk)
{
    journal->counts.next_id = MAX(journal->counts.next_id, chunk->first + chunk->n);
    db_send(journal->db,
            "INSERT INTO chunk VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
            INTEGER(chunk->first), INTEGER(chunk->n), INTEGER(chunk->at), TEXT(chunk->type),
            INTEGER(chunk->input), INTEGER(chunk->records), INTEGER(chunk->blob),
            INTEGER(chunk->place), BYTES(chunk->dropped), BYTES(chunk->head), BYTES(chunk->entries),
            BYTES(chunk->bodies), INTEGER(LAYOUT_CHUNK));
}

static bool read_chunk(struct journal *journal, struct db_rows *row, struct chunk *chunk,
                       struct arena *arena)
{
    if (!row)
        return false;
    chunk->first = db_integer(row);
    chunk->n = db_integer(row);
    chunk->at = db_integer(row);
    chunk->type = db_copy(row, arena);
    chunk->input = db_integer(row);
    chunk->records = db_integer(row);
    chunk->blob = db_integer(row);
    chunk->place = db_integer(row);
    chunk->dropped = db_copy(row, arena);
    chunk->head = db_copy(row, arena);
    chunk->entries = db_copy(row, arena);
    chunk->bodies = (struct span){0};
    bool known = stored_layout(journal, row, "a chunk of messages", LAYOUT_CHUNK);
    db_done(row);
    return known;
}

bool chunk_find(struct journal *journal, int64_t id, struct chunk *chunk, struct arena *arena)
{
    if (read_chunk(journal,
                   db_query(journal->db,
                            SELECT_CHUNK "WHERE first <= ?1 ORDER BY first DESC LIMIT 1",
                            INTEGER(id)),
                   chunk, arena) &&
        id < chunk->first + chunk->n)
        return true;
    return read_chunk(
        journal,
        db_query(journal->db, SELECT_CHUNK "WHERE first > ?1 ORDER BY first LIMIT 1", INTEGER(id)),
        chunk, arena);
}

bool chunk_has_body(struct journal *journal, int64_t id)
{
    return db_only(
        db_query(journal->db,
                 "SELECT CASE WHEN first + n > ?1 AND place <> ?2 THEN 1 ELSE 0 END FROM chunk "
                 "WHERE first <= ?1 ORDER BY first DESC LIMIT 1",
                 INTEGER(id), INTEGER(CHUNK_PURGED)));
}
