/* Which blobs the box keeps, and the removal of those that it no longer needs. */
#include <errno.h>

#include "base/memory.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/owner.h"

static struct span key_of(const struct folder_name *name)
{
    return span_of(name->text + 1);
}

int64_t blob_create(struct journal *journal, struct error *error)
{
    owners_clear_dead(journal, NULL);
    return db_blob_create(journal->db, error);
}

bool blob_write(struct journal *journal, int64_t blob, int64_t offset, struct span bytes,
                struct error *error)
{
    return journal_check_room_to_drain(journal, (int64_t)bytes.size, error) &&
           db_blob_write(journal->db, blob, offset, bytes, error);
}

bool blob_sync(struct journal *journal, int64_t blob, int64_t size, struct error *error)
{
    return db_blob_sync(journal->db, blob, size, error);
}

void blob_keep(struct journal *journal, int64_t blob, int64_t first)
{
    struct folder_name name = folder_name("", blob);

    db_blob_insist(journal->db, blob);
    name_put(journal, &(struct name){.space = NAME_BLOB, .key = key_of(&name), .ref = first});
}

int64_t blob_keeper(struct journal *journal, int64_t blob)
{
    struct folder_name name = folder_name("", blob);
    SCOPED_ARENA arena = {0};
    struct name entry;

    name_find(journal, NAME_BLOB, key_of(&name), &entry, &arena);
    return entry.ref;
}

void blob_give_up(struct journal *journal, int64_t blob, int64_t first)
{
    struct folder_name name = folder_name("", blob);

    name_delete(journal, &(struct name){.space = NAME_BLOB, .key = key_of(&name), .ref = first});
}

bool blob_remove_unless_kept(struct journal *journal, int64_t blob)
{
    struct folder_name name = folder_name("", blob);
    SCOPED_ARENA arena = {0};
    struct name entry;
    struct error error;
    bool kept = name_find(journal, NAME_BLOB, key_of(&name), &entry, &arena);

    /* A commit that failed may still have happened and kept the blob, so remove nothing then. */
    if (!journal_check(journal, &error))
        return false;
    if (!kept)
        db_blob_remove(journal->db, blob);
    return journal_check(journal, &error);
}

void blob_discard(struct journal *journal, int64_t blob)
{
    db_blob_finish(journal->db, blob, blob_remove_unless_kept(journal, blob));
}

static bool read_blob(const struct body *body, int64_t from, char *to, size_t size,
                      struct error *error)
{
    struct journal *journal = body->store;

    if (db_blob_read(journal->db, body->blob, body->offset + from, to, size, error))
        return true;
    /* Missing bytes harm only this message, so the error must not stop the work on others. */
    if (!db_has_failed(journal->db) &&
        (db_is_shared(journal->db) || errno == ENOENT || errno == EIO)) {
        error->status = STATUS_ATTENTION;
        error_add_context(error, "its body is lost");
    }
    return false;
}

struct body blob_body(struct journal *journal, int64_t blob, int64_t offset, int64_t size)
{
    return (struct body){size, NULL, read_blob, journal, blob, .offset = offset};
}

enum { MOST_AT_ONCE = 64, NO_CHUNK = 0 };

static struct name blob_entry(int64_t blob, int64_t owner)
{
    return (struct name){NAME_UPKEEP, SPAN("loose"), blob, .seq = owner};
}

static struct name hold_entry(int64_t owner)
{
    return (struct name){NAME_UPKEEP, SPAN("hold"), .ref = owner};
}

/*
 * The blob is still recorded as kept, for no chunk. Otherwise whoever cleared up after the process
 * that made it would remove it too soon.
 */
void blob_mark_unused(struct journal *journal, int64_t blob, int64_t owner)
{
    struct name entry = blob_entry(blob, owner);

    blob_keep(journal, blob, NO_CHUNK);
    name_put(journal, &entry);
}

void blob_adopt(struct journal *journal, int64_t blob, int64_t first)
{
    struct name entry = blob_entry(blob, owner_id(journal));

    name_delete(journal, &entry);
    blob_give_up(journal, blob, NO_CHUNK);
    blob_keep(journal, blob, first);
}

static bool change_hold(struct journal *journal,
                        void (*change)(struct journal *, const struct name *), struct error *error)
{
    struct name entry = hold_entry(owner_id(journal));

    journal_begin(journal);
    change(journal, &entry);
    return journal_commit(journal, error);
}

bool blobs_hold(struct journal *journal, struct error *error)
{
    return owner_enrol(journal, error) && change_hold(journal, name_put, error);
}

bool blobs_unhold(struct journal *journal, struct error *error)
{
    return change_hold(journal, name_delete, error);
}

bool blobs_are_held(struct journal *journal, struct arena *arena)
{
    for (struct name hold = hold_entry(0); name_next(journal, &hold, arena);) {
        if (owner_lives(journal, hold.ref))
            return true;
        name_delete(journal, &hold);
    }
    return false;
}

/*
 * Chooses unused blobs to remove, unless a copy of the box is under way. A copy that begins after
 * this commit does not see the chunks that named them, so it cannot need them.
 */
static size_t choose(struct journal *journal, struct name *chosen, struct arena *arena)
{
    struct name entry = blob_entry(0, 0);
    struct error error;
    size_t count = 0;

    journal_begin(journal);
    for (bool held = blobs_are_held(journal, arena);
         !held && count < MOST_AT_ONCE && name_next(journal, &entry, arena);) {
        if (entry.seq && owner_lives(journal, entry.seq))
            continue;
        blob_give_up(journal, entry.ref, NO_CHUNK);
        chosen[count++] = entry;
    }
    return journal_commit(journal, &error) ? count : 0;
}

bool blobs_await_removal(struct journal *journal)
{
    SCOPED_ARENA arena = {0};

    for (struct name entry = blob_entry(0, 0); name_next(journal, &entry, &arena);)
        if (!entry.seq)
            return true;
    return false;
}

bool blobs_remove_unused(struct journal *journal)
{
    struct name chosen[MOST_AT_ONCE], first = blob_entry(0, 0);
    struct arena arena = {0};
    struct error error;
    size_t count = name_next(journal, &first, &arena) ? choose(journal, chosen, &arena) : 0;

    arena_release(&arena);
    if (count == 0)
        return false;
    /*
     * Remove the blobs outside the lock, since removing a large one is slow. Do it before their
     * entries are deleted, so that a crash leaves no blob that the box has forgotten.
     */
    for (size_t i = 0; i < count; i++)
        blob_discard(journal, chosen[i].ref);
    journal_begin(journal);
    for (size_t i = 0; i < count; i++)
        name_delete(journal, &chosen[i]);
    return journal_commit(journal, &error);
}
