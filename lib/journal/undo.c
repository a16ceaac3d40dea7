#include "journal/undo.h"

#include "journal/internal.h"

void undo_insert(struct journal *journal, const struct undo *undo)
{
    db_insert(journal->db, "undo", "?1, ?2, ?3, ?4, ?5, ?6, ?7", INTEGER(undo->ref),
              INTEGER(undo->parent), INTEGER(undo->seq), INTEGER(undo->scope), TEXT(undo->name),
              BYTES(undo->data), INTEGER(LAYOUT_UNDO));
}

void undo_delete(struct journal *journal, const struct undo *undo)
{
    db_delete(journal->db, "undo", "ref = ?1 AND parent = ?2 AND seq = ?3", INTEGER(undo->ref),
              INTEGER(undo->parent), INTEGER(undo->seq));
}

static bool read_undo(struct journal *journal, struct db_rows *row, struct undo *undo,
                      struct arena *arena)
{
    undo->seq = db_integer(row);
    undo->scope = db_integer(row);
    undo->name = db_copy(row, arena);
    undo->data = db_copy(row, arena);
    bool known = stored_layout(journal, row, "an undo record", LAYOUT_UNDO);
    db_done(row);
    return known;
}

bool undo_previous(struct journal *journal, struct undo *undo, struct span name,
                   struct arena *arena)
{
    struct db_rows *row = db_query(
        journal->db,
        "SELECT seq, scope, name, data, layout FROM undo WHERE ref = ?1 AND parent = ?2 AND "
        "seq < ?3 AND (?4 IS NULL OR name = ?4) ORDER BY seq DESC LIMIT 1",
        INTEGER(undo->ref), INTEGER(undo->parent), INTEGER(undo->seq), TEXT(name));

    return row && read_undo(journal, row, undo, arena);
}

bool undo_next(struct journal *journal, struct undo *undo, struct arena *arena)
{
    struct db_rows *row =
        db_query(journal->db,
                 "SELECT parent, seq, scope, name, data, layout FROM undo WHERE ref = ?1 AND "
                 "(parent, seq) > (?2, ?3) ORDER BY parent, seq LIMIT 1",
                 INTEGER(undo->ref), INTEGER(undo->parent), INTEGER(undo->seq));

    if (!row)
        return false;
    undo->parent = db_integer(row);
    return read_undo(journal, row, undo, arena);
}

bool undo_exists(struct journal *journal, int64_t ref)
{
    return db_only(
        db_query(journal->db, "SELECT 1 FROM undo WHERE ref = ?1 LIMIT 1", INTEGER(ref)));
}

int64_t undo_next_in_doubt(struct journal *journal, int64_t ref)
{
    _Static_assert(UNDO_DOUBT == 2, "the index undo_doubt and this query name it");
    return db_only(db_query(journal->db,
                            "SELECT ref FROM undo INDEXED BY undo_doubt WHERE parent = 2 AND "
                            "ref > ?1 ORDER BY ref LIMIT 1",
                            INTEGER(ref)));
}

void undo_forget(struct journal *journal, int64_t ref, bool keep_doubts)
{
    db_delete(journal->db, "undo", "ref = ?1 AND parent <> ?2", INTEGER(ref),
              INTEGER(keep_doubts ? UNDO_DOUBT : -1));
    db_write(journal->db,
             &(struct db_write){"stash",
                                "DELETE FROM stash WHERE ref = ?1 AND NOT EXISTS "
                                "(SELECT 1 FROM undo WHERE ref = ?1 AND parent = 2)",
                                .reads = "undo"},
             DB_ARGUMENTS(INTEGER(ref)));
}
