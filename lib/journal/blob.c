/* With a box on a server, a blob is drafted in a file on this host, and blob_sync sends it. */
#include "base/memory.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/owner.h"

#include <stdlib.h>

static struct span key_of(const struct folder_name *name)
{
    return span_of(name->text + 1);
}

int64_t blob_create(struct journal *journal, struct error *error)
{
    owners_sweep(journal, NULL);
    int64_t blob = blobs_create(&journal->blobs, error);
    if (blob && db_is_shared(journal->db))
        server_hold_token(journal->db, blob, false);
    return blob;
}

bool blob_write(struct journal *journal, int64_t blob, int64_t offset, struct span bytes,
                struct error *error)
{
    return journal_check_room(journal, (int64_t)bytes.size, error) &&
           blobs_write(&journal->blobs, blob, offset, bytes, error);
}

bool blob_sync(struct journal *journal, int64_t blob, int64_t size, struct error *error)
{
    if (!db_is_shared(journal->db))
        return blobs_sync(&journal->blobs, blob, size, error);
    char *part = memory_new(SERVER_PART_SIZE);
    bool ok = true;

    for (int64_t offset = 0; ok && offset < size; offset += SERVER_PART_SIZE) {
        size_t length = (size_t)MIN(size - offset, SERVER_PART_SIZE);
        if ((ok = blobs_read(&journal->blobs, blob, offset, part, length, error)))
            server_write_part(journal->db, blob, offset, (struct span){part, length});
        ok = ok && journal_check(journal, error);
    }
    free(part);
    return ok;
}

void blob_keep(struct journal *journal, int64_t blob, int64_t first)
{
    struct folder_name name = folder_name("", blob);

    if (db_is_shared(journal->db) && blobs_is_draft(&journal->blobs, blob))
        server_insist_on_token(journal->db, blob);
    name_put(journal, &(struct name){.space = NAME_BLOB, .key = key_of(&name), .ref = first});
}

int64_t blob_keeper(struct journal *journal, int64_t blob)
{
    struct folder_name name = folder_name("", blob);
    struct arena arena = {0};
    struct name entry;

    name_find(journal, NAME_BLOB, key_of(&name), &entry, &arena);
    arena_release(&arena);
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
    struct arena arena = {0};
    struct name entry;
    struct error error;
    bool kept = name_find(journal, NAME_BLOB, key_of(&name), &entry, &arena);

    arena_release(&arena);
    /* A commit that failed may yet turn out to have happened. */
    if (!journal_check(journal, &error))
        return false;
    if (!kept && db_is_shared(journal->db))
        server_remove_blob(journal->db, blob);
    else if (!kept && !blobs_remove(&journal->blobs, blob, &error))
        journal_fail(journal, &error);
    return db_is_shared(journal->db) || journal_check(journal, &error);
}

void blob_discard(struct journal *journal, int64_t blob)
{
    bool settled = blob_remove_unless_kept(journal, blob), shared = db_is_shared(journal->db);

    if (shared && settled)
        server_drop_token(journal->db, blob, true);
    if (shared)
        blobs_remove(&journal->blobs, blob, &(struct error){0});
    blobs_finish(&journal->blobs, blob, settled || shared);
}

static bool read_blob(const struct body *body, int64_t from, char *to, size_t size,
                      struct error *error)
{
    struct journal *journal = body->store;

    if (!db_is_shared(journal->db) || blobs_is_draft(&journal->blobs, body->blob))
        return blobs_read(&journal->blobs, body->blob, body->offset + from, to, size, error);
    bool whole = server_read_blob(journal->db, body->blob, body->offset + from, to, size);
    return journal_check(journal, error) &&
           (whole || error_set(error, STATUS_IO, "box %s: parts of a body are missing",
                               journal_box(journal)));
}

struct body blob_body(struct journal *journal, int64_t blob, int64_t offset, int64_t size)
{
    return (struct body){size, NULL, read_blob, journal, blob, offset};
}
