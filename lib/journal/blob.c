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
    owners_sweep(journal);
    return blobs_create(&journal->blobs, error);
}

bool blob_write(struct journal *journal, int64_t blob, int64_t offset, struct span bytes,
                struct error *error)
{
    return journal_check_room(journal, (int64_t)bytes.size, error) &&
           blobs_write(&journal->blobs, blob, offset, bytes, error);
}

bool blob_sync(struct journal *journal, int64_t blob, int64_t size, struct error *error)
{
    return blobs_sync(&journal->blobs, blob, size, error);
}

void blob_keep(struct journal *journal, int64_t blob, int64_t first)
{
    struct folder_name name = folder_name("", blob);

    name_put(journal, &(struct name){.space = NAME_BLOB, .key = key_of(&name), .ref = first});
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
    if (!kept)
        blobs_remove(&journal->blobs, blob);
    return true;
}

void blob_discard(struct journal *journal, int64_t blob)
{
    blobs_finish(&journal->blobs, blob, blob_remove_unless_kept(journal, blob));
}

static bool read_blob(const struct body *body, int64_t from, char *to, size_t size,
                      struct error *error)
{
    struct journal *journal = body->store;

    return blobs_read(&journal->blobs, body->blob, body->offset + from, to, size, error);
}

struct body blob_body(struct journal *journal, int64_t blob, int64_t offset, int64_t size)
{
    return (struct body){size, NULL, read_blob, journal, blob, offset};
}
