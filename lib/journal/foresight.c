/* Entries of the table `name` that have been read in one go, for name_next to give one by one. */
#include "journal/foresight.h"

#include "journal/internal.h"

#include <stdlib.h>

/* A key with this many entries may have more, and is left to the database. */
enum { TOO_MANY = 4 };

struct foreseen {
    struct span key;
    struct name *entries; /* in order */
    size_t count;
    bool is_stale;
};

/* What db_search fills in. */
struct looking {
    struct journal *journal;
    struct foresight *foresight;
    struct foreseen *found;
};

static void read_entry(void *context, size_t index, struct db_rows *row)
{
    struct looking *looking = context;
    struct arena *arena = &looking->foresight->arena;
    struct foreseen *foreseen = &looking->found[index];

    if (!foreseen->entries)
        foreseen->entries = arena_take(arena, TOO_MANY * sizeof *foreseen->entries);
    struct name *entry = &foreseen->entries[foreseen->count++];
    *entry = (struct name){.space = looking->foresight->space};
    name_read(looking->journal, row, entry, arena);
    foreseen->is_stale = foreseen->count == TOO_MANY;
}

void foresight_begin(struct journal *journal, struct foresight *foresight, enum name_space space,
                     const struct span *keys, size_t count)
{
    *foresight = (struct foresight){.space = space, .outer = journal->foresight};
    struct arena *arena = &foresight->arena;
    struct db_key *sought = arena_take(arena, count * sizeof *sought);
    struct looking looking = {journal, foresight, arena_new(arena, count * sizeof *looking.found)};
    const struct db_search search = {
        "SELECT ref, seq, at, data, layout FROM name WHERE space = ?1 AND key = ?3 "
        "ORDER BY ref, seq LIMIT ?2",
        "SELECT key FROM name WHERE space = ?1 AND key >= ?3 AND key <= ?4 ORDER BY key LIMIT 1",
        read_entry, &looking};

    for (size_t i = 0; i < count; i++)
        sought[i] = (struct db_key){key_indexed(keys[i], arena), .index = i};
    db_search(journal->db, &search, sought, count, DB_ARGUMENTS(INTEGER(space), INTEGER(TOO_MANY)));
    foresight->items = arena_take(arena, count * sizeof *foresight->items);
    for (const struct db_key *key = sought; key < sought + count; key++) {
        looking.found[key->index].key = key->bytes;
        if (!key->is_repeat)
            foresight->items[foresight->count++] = looking.found[key->index];
    }
    journal->foresight = foresight;
}

void foresight_end(struct journal *journal, struct foresight *foresight)
{
    journal->foresight = foresight->outer;
    arena_release(&foresight->arena);
}

static int by_key(const void *key, const void *foreseen)
{
    return span_compare(*(const struct span *)key, ((const struct foreseen *)foreseen)->key);
}

/*
 * The entries that a foresight holds for a name's key; or NULL if it has none, or they are stale.
 */
static struct foreseen *find(const struct foresight *foresight, const struct name *name)
{
    if (foresight->space != name->space)
        return NULL;
    struct span key = INDEXED(name->key).span;
    struct foreseen *foreseen =
        bsearch(&key, foresight->items, foresight->count, sizeof *foreseen, by_key);
    return foreseen && !foreseen->is_stale ? foreseen : NULL;
}

enum foresight_answer foresight_next(struct journal *journal, struct name *name,
                                     struct arena *arena)
{
    const struct foreseen *foreseen = NULL;

    for (const struct foresight *each = journal->foresight; each && !foreseen; each = each->outer)
        foreseen = find(each, name);
    for (size_t i = 0; foreseen && i < foreseen->count; i++) {
        const struct name *entry = &foreseen->entries[i];
        if (entry->ref > name->ref || (entry->ref == name->ref && entry->seq > name->seq)) {
            *name = (struct name){name->space, name->key, entry->ref,
                                  entry->seq,  entry->at, arena_copy(arena, entry->data)};
            return FORESIGHT_FOUND;
        }
    }
    return foreseen ? FORESIGHT_NONE_LEFT : FORESIGHT_UNKNOWN;
}

void foresight_note_put(struct journal *journal, const struct name *name)
{
    for (const struct foresight *each = journal->foresight; each; each = each->outer) {
        struct foreseen *foreseen = find(each, name);
        if (foreseen)
            foreseen->is_stale = true;
    }
}

static void remove_entry(struct foreseen *foreseen, const struct name *name)
{
    size_t kept = 0;

    for (size_t i = 0; i < foreseen->count; i++)
        if (foreseen->entries[i].ref != name->ref || foreseen->entries[i].seq != name->seq)
            foreseen->entries[kept++] = foreseen->entries[i];
    foreseen->count = kept;
}

void foresight_note_delete(struct journal *journal, const struct name *name)
{
    for (const struct foresight *each = journal->foresight; each; each = each->outer) {
        struct foreseen *foreseen = find(each, name);
        if (foreseen)
            remove_entry(foreseen, name);
    }
}
