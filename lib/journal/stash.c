/* The large values that an instance has put aside. */
#include <string.h>

#include "base/checksum.h"
#include "journal/internal.h"
#include "journal/undo.h"

enum { PAGE = 16 };

/* A piece's seq is its value's number and then its offset, so a value's pieces are neighbours. */
static int64_t seq_of(int64_t number)
{
    return (int64_t)((uint64_t)number << STASH_OFFSET_BITS);
}

static int64_t offset_in(int64_t seq)
{
    return seq & (seq_of(1) - 1);
}

void stash_put(struct journal *journal, int64_t ref, const struct stash_piece *piece)
{
    db_insert(journal->db, "stash", "?1, ?2, ?3, ?4, ?5", INTEGER(ref),
              INTEGER(seq_of(piece->number) + piece->offset), BYTES(piece->bytes),
              INTEGER(LAYOUT_STASH), INTEGER(checksum_of(piece->bytes)));
}

/* Reads a row's data, checksum and layout. False if the data has changed. */
static bool read_piece(struct journal *journal, struct db_rows *row, struct span *bytes)
{
    *bytes = db_span(row);
    return db_integer(row) == checksum_of(*bytes) &&
           stored_layout(journal, row, "a saved value", LAYOUT_STASH);
}

bool stash_get(struct journal *journal, int64_t ref, int64_t number, struct span *value,
               struct arena *arena)
{
    char *bytes = arena_take(arena, value->size + 1);
    struct db_rows *row = db_query(journal->db,
                                   "SELECT seq, data, checksum, layout FROM stash WHERE ref = ?1 "
                                   "AND seq >= ?2 AND seq < ?3 ORDER BY seq",
                                   INTEGER(ref), INTEGER(seq_of(number)),
                                   INTEGER(seq_of(number) + (int64_t)value->size));
    size_t size = 0;

    for (struct span piece; row && size < value->size; row = db_next(row)) {
        size_t offset = (size_t)offset_in(db_integer(row));
        if (!read_piece(journal, row, &piece) || offset > size || piece.size == 0 ||
            offset + piece.size > value->size)
            break;
        memcpy(bytes + offset, piece.data, piece.size);
        size = offset + piece.size;
    }
    db_done(row);
    bytes[size] = '\0';
    value->data = bytes;
    return size == value->size;
}

int64_t stash_size(struct journal *journal, int64_t ref, int64_t number)
{
    return offset_in(
        db_only(db_query(journal->db,
                         "SELECT seq + length(data) FROM stash WHERE ref = ?1 AND seq >= ?2 AND "
                         "seq < ?3 ORDER BY seq DESC LIMIT 1",
                         INTEGER(ref), INTEGER(seq_of(number)), INTEGER(seq_of(number + 1)))));
}

void stash_delete(struct journal *journal, int64_t ref, int64_t first, int64_t end)
{
    db_delete(journal->db, "stash", "ref = ?1 AND seq >= ?2 AND seq < ?3", INTEGER(ref),
              INTEGER(seq_of(first)), INTEGER(seq_of(end)));
}

int64_t stash_next_damaged(struct journal *journal, int64_t ref)
{
    int64_t seq = INT64_MAX;
    struct span piece;

    for (struct db_rows *row;
         (row = db_query(journal->db,
                         "SELECT ref, seq, data, checksum, layout FROM stash WHERE (ref, seq) > "
                         "(?1, ?2) ORDER BY ref, seq LIMIT ?3",
                         INTEGER(ref), INTEGER(seq), INTEGER(PAGE)));) {
        for (; row; row = db_next(row)) {
            ref = db_integer(row);
            seq = db_integer(row);
            if (!read_piece(journal, row, &piece)) {
                db_done(row);
                return ref;
            }
        }
    }
    return 0;
}
