/*
 * --keep: files stay where they are, and the commit that takes one remembers it under NAME_SOURCE.
 * A file counts as new again once its contents or its mtime change. No lock on the spool would hold
 * across hosts, so if another run has taken a file meanwhile, the commit is called off and tried
 * anew.
 */
#include <sha2.h>

#include "base/pack.h"
#include "base/random.h"
#include "journal/home.h"
#include "source/spool.h"

struct kept_file {
    struct name name;
    uint64_t before; /* what `recall` gave before the file was read */
};

struct kept_batch {
    struct kept_file *items;
    size_t count;
};

/*
 * The box remembers a file by a stamp, which is quick to compare, followed by a digest of its
 * contents. Only the ctime shows every change, but a chmod changes it too, so a new stamp does not
 * prove that the file is new.
 */
static struct span stamp_of(const struct spool_file *file, struct arena *arena)
{
    SCOPED_BUFFER stamp = {0};

    pack_number(&stamp, file->modified);
    pack_number(&stamp, file->changed);
    pack_number(&stamp, file->size);
    return arena_copy(arena, buffer_span(&stamp));
}

static bool describe(const struct spool_file *file, const char *path, struct arena *arena,
                     struct span *memory)
{
    struct span stamp = stamp_of(file, arena);
    char *bytes = arena_take(arena, stamp.size + SHA256_DIGEST_STRING_LENGTH);

    memcpy(bytes, stamp.data, stamp.size);
    *memory = (struct span){bytes, stamp.size + SHA256_DIGEST_STRING_LENGTH};
    return SHA256File(path, bytes + stamp.size) != NULL;
}

static bool is_same_file(struct span a, struct span b)
{
    return a.size > SHA256_DIGEST_STRING_LENGTH &&
           unpack_number(&(struct unpacker){.rest = a}) ==
               unpack_number(&(struct unpacker){.rest = b}) &&
           span_equal(span_after(a, a.size - SHA256_DIGEST_STRING_LENGTH),
                      span_after(b, b.size - SHA256_DIGEST_STRING_LENGTH));
}

static bool is_known(struct journal *journal, const struct name *name, struct arena *arena)
{
    for (struct name known = {NAME_SOURCE, name->key, .ref = -1};
         name_next(journal, &known, arena);)
        if (is_same_file(known.data, name->data))
            return true;
    return false;
}

/* Returns a digest of what all runs remember under a key, so that a change can be noticed. */
static uint64_t recall(struct spool *spool, struct span key)
{
    uint64_t digest = 0;

    for (struct name known = {NAME_SOURCE, key, .ref = -1};
         name_next(spool->source->intake->journal, &known, &spool->source->arena);)
        digest = random_digest(digest, known.data);
    return digest;
}

/* Reads the file if it is new. Returns true if `memory` is to be stored in the box. */
static bool consider(struct spool *spool, const struct spool_file *file, struct kept_file *memory)
{
    struct name *name = &memory->name;
    struct journal *journal = spool->source->intake->journal;
    struct arena *arena = &spool->source->arena;
    const char *path = spool_path(spool, spool->directory, file->name);
    struct span key = name_source_key(SOURCE_RECORD_KEPT, span_of(path), arena);
    struct error cause;

    for (struct name known = {NAME_SOURCE, key, .ref = -1}; name_next(journal, &known, arena);)
        if (span_starts(known.data, stamp_of(file, arena)) &&
            clock_now() - known.at <= SPOOL_RENEWAL)
            return false;
    /*
     * Each host has its own entry, since the same path may be a shared directory or a different one
     * on each host.
     */
    *memory = (struct kept_file){{NAME_SOURCE, key, .seq = home_mark(journal)}, recall(spool, key)};
    if (!ready_check(spool, file))
        return false;
    if (describe(file, path, arena, &name->data))
        return is_known(journal, name, arena) || ready_read(spool, file, path);
    error_fill_system(&cause, "%s", file->name);
    spool_refuse(spool, file, &cause);
    return false;
}

bool kept_check(struct spool *spool)
{
    for (size_t i = 0; i < spool->kept->count; i++)
        if (recall(spool, spool->kept->items[i].name.key) != spool->kept->items[i].before)
            return false;
    return true;
}

void kept_take(struct spool *spool, const struct spool_file *files, size_t count)
{
    struct kept_batch *kept = spool->kept = arena_new(&spool->source->arena, sizeof *kept);

    kept->items = arena_take(&spool->source->arena, count * sizeof *kept->items);
    journal_catch_up(spool->source->intake->journal);
    for (size_t i = 0; i < count && !source_is_over(spool->source); i++)
        if (consider(spool, &files[i], &kept->items[kept->count]))
            source_remember(spool->source, kept->items[kept->count++].name);
}
