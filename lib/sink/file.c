/*
 * Deliveries to files, exactly once, in two attempts. The first writes and syncs a hidden draft,
 * and the box records that. The second renames it. So a recorded draft that is gone was delivered,
 * whether or not its reader has since taken the file away.
 */
#include "sink/filename.h"
#include "sink/sink.h"

#include "base/file.h"
#include "base/pack.h"
#include "journal/work.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* All that finishing needs, so that it does not matter if the port has changed meanwhile. */
struct prepared {
    const char *directory;
    int64_t inode;
    const char *draft;
    const char *path;
    bool overwrite;
};

/* The directory that a batch is working in. It is synced once, for all the names in it. */
struct place {
    const char *directory;
    int fd;
    int64_t inode;
    size_t first_item;
};

static bool open_file(struct sink *sink, struct arena *arena, struct error *error)
{
    struct filename *filename = arena_take(arena, sizeof *filename);

    sink->compiled = filename;
    return filename_compile(sink->target, filename, arena, error);
}

static const char *declare(const struct sink *sink, struct arena *arena, struct error *error)
{
    const char *fixed = filename_fix(sink->target, sink->directory, arena);
    struct filename filename;
    struct stat status;

    if (!filename_compile(fixed, &filename, arena, error))
        return NULL;
    if (!filename.rest->expression && stat(fixed, &status) == 0 && S_ISDIR(status.st_mode) &&
        filename.rest->text.size > 0)
        return arena_printf(arena, "%s/", fixed);
    if (file_make_directories(AT_FDCWD, filename.directory, 0777))
        return fixed;
    error_fill_system(error, "%s", filename.directory);
    return NULL;
}

static struct outcome *failure(struct batch *batch, const char *directory, const char *name)
{
    int number = errno;
    bool full = number == ENOSPC || number == EDQUOT;
    bool gone = !*name || number == EROFS || number == ESTALE || number == ENOTCONN ||
                number == EACCES || number == EIO;
    struct outcome *outcome = batch_outcome(
        batch, full || gone ? OUTCOME_LATER : OUTCOME_FAILED, "%s%s: %s", directory, name,
        number == EEXIST ? "exists; take it away, or give --overwrite" : strerror(number));

    outcome->short_of_room = full;
    return outcome;
}

static struct span pack_prepared(struct batch *batch, const struct prepared *prepared)
{
    struct buffer bytes = {0};

    pack_span(&bytes, span_of(prepared->directory));
    pack_number(&bytes, prepared->inode);
    pack_span(&bytes, span_of(prepared->draft));
    pack_span(&bytes, span_of(prepared->path));
    pack_number(&bytes, prepared->overwrite);
    struct span packed = arena_copy(&batch->arena, buffer_span(&bytes));
    buffer_release(&bytes);
    return packed;
}

static void unpack_prepared(struct batch *batch, struct span packed, struct prepared *prepared)
{
    struct unpacker from = {.rest = packed};

    prepared->directory = arena_text(&batch->arena, unpack_span(&from));
    prepared->inode = unpack_number(&from);
    prepared->draft = arena_text(&batch->arena, unpack_span(&from));
    prepared->path = arena_text(&batch->arena, unpack_span(&from));
    prepared->overwrite = unpack_number(&from);
}

static bool name_files(struct batch *batch, const struct item *item, struct prepared *prepared,
                       struct error *error)
{
    static const char *const endings[] = {[FORMAT_BINARY] = "bin",
                                          [FORMAT_TEXT] = "txt",
                                          [FORMAT_JSON] = "json",
                                          [FORMAT_XML] = "xml"};
    bool enveloped = batch->sink->framing == FRAMING_ENVELOPE;
    struct buffer key = {0}, path = {0};

    key_add(&key, item->message->nonce, item->ref, item->epoch);
    prepared->draft = arena_printf(&batch->arena, FILENAME_OWN_PREFIX "-%s.tmp", buffer_text(&key));
    const char *usual = arena_printf(&batch->arena, "%09" PRId64 "-%s.%s", item->message->id,
                                     key.data + key.size - 8,
                                     endings[enveloped ? FORMAT_JSON : item->message->format]);
    bool named = filename_fill(batch->sink->compiled, item->message, usual, &path, error);
    prepared->path = arena_text(&batch->arena, buffer_span(&path));
    buffer_release(&key);
    buffer_release(&path);
    return named;
}

static const struct outcome *prepare(struct batch *batch, const struct item *item,
                                     const struct place *place)
{
    struct prepared prepared = {place->directory, place->inode,
                                .overwrite = batch->sink->overwrite};
    struct outcome *outcome;
    struct error error;

    if (!name_files(batch, item, &prepared, &error))
        return batch_outcome(batch, error.status == STATUS_ATTENTION ? OUTCOME_BAD : OUTCOME_FAILED,
                             "%s", error.text);
    unlinkat(place->fd, prepared.draft, 0);
    int fd = openat(place->fd, prepared.draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && batch_write(batch, item, 1, fd, &error) && fsync(fd) == 0) {
        outcome = batch_outcome(batch, OUTCOME_PREPARED, "prepared");
        outcome->prepared = pack_prepared(batch, &prepared);
    } else {
        outcome = failure(batch, place->directory, prepared.path);
        unlinkat(place->fd, prepared.draft, 0);
    }
    file_close(&fd);
    return outcome;
}

/* Opens the folder of a path's last part, making it if need be and following no link. */
static int open_parent(int directory, struct span *path, struct arena *arena)
{
    int fd = fcntl(directory, F_DUPFD_CLOEXEC, 0);

    while (fd >= 0 && span_has(*path, '/')) {
        const char *name = arena_text(arena, span_cut(path, '/'));
        int parent = fd;
        fd = (mkdirat(parent, name, 0777) == 0 || errno == EEXIST) && fsync(parent) == 0
                 ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
        file_close(&parent);
    }
    return fd;
}

static struct outcome *keeping(struct outcome *outcome, const struct item *item)
{
    outcome->prepared = item->prepared;
    return outcome;
}

static const struct outcome *finish(struct batch *batch, const struct item *item,
                                    const struct prepared *prepared, const struct place *place)
{
    const struct outcome *outcome =
        batch_outcome(batch, OUTCOME_OK, "file:%s%s", place->directory, prepared->path);
    struct span name = span_of(prepared->path);
    bool nested = span_has(name, '/');
    bool drafted = faccessat(place->fd, prepared->draft, F_OK, 0) == 0;

    if (!drafted && errno != ENOENT)
        return keeping(failure(batch, place->directory, ""), item);
    if (!drafted && place->inode != prepared->inode)
        return keeping(batch_outcome(batch, OUTCOME_UNKNOWN,
                                     "%s is not the directory in which %s was being delivered",
                                     place->directory, prepared->path),
                       item);
    int parent = open_parent(place->fd, &name, &batch->arena);
    if (drafted &&
        (parent < 0 ||
         !(prepared->overwrite ? renameat(place->fd, prepared->draft, parent, name.data) == 0
                               : file_rename_new(place->fd, prepared->draft, parent, name.data))))
        outcome = errno == EIO ? keeping(failure(batch, place->directory, prepared->path), item)
                               : failure(batch, place->directory, prepared->path);
    else if (nested && parent >= 0 && fsync(parent) != 0)
        outcome = keeping(failure(batch, place->directory, ""), item);
    file_close(&parent);
    return outcome;
}

/* Nothing that was done in a directory counts until the directory is synced. */
static void leave(struct batch *batch, struct place *place, size_t end)
{
    if (place->fd >= 0 && fsync(place->fd) != 0) {
        int number = errno;
        for (struct item *item = &batch->items[place->first_item]; item < &batch->items[end];
             item++) {
            errno = number;
            if (item->outcome->kind == OUTCOME_OK || item->outcome->kind == OUTCOME_PREPARED)
                item->outcome = keeping(failure(batch, place->directory, ""), item);
        }
    }
    file_close(&place->fd);
}

static bool enter(struct batch *batch, struct place *place, const char *directory, size_t index)
{
    struct stat status;

    if (place->fd >= 0 && strcmp(place->directory, directory) == 0)
        return true;
    leave(batch, place, index);
    *place =
        (struct place){directory, open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0, index};
    if (place->fd >= 0 && fstat(place->fd, &status) == 0)
        place->inode = (int64_t)status.st_ino;
    return place->fd >= 0;
}

static void start(struct batch *batch)
{
    const struct filename *filename = batch->sink->compiled;
    struct place place = {.fd = -1};

    for (size_t i = 0; i < batch->count; i++) {
        struct item *item = &batch->items[i];
        struct prepared prepared = {0};
        if (item->outcome)
            continue;
        if (item->prepared.size > 0)
            unpack_prepared(batch, item->prepared, &prepared);
        else
            prepared.directory = filename->directory;
        if (!enter(batch, &place, prepared.directory, i))
            item->outcome = keeping(failure(batch, prepared.directory, ""), item);
        else if (item->prepared.size > 0)
            item->outcome = finish(batch, item, &prepared, &place);
        else
            item->outcome = prepare(batch, item, &place);
    }
    leave(batch, &place, batch->count);
    batch->ended = true;
}

/*
 * A draft may go only once the box has forgotten it: until then its absence means "delivered".
 * The next attempt's draft has the same name, so the lock keeps that attempt from starting.
 */
static void remove_draft(struct batch *batch, const struct item *item)
{
    struct journal *journal = batch->host->journal;
    struct prepared prepared;
    struct work work;

    unpack_prepared(batch, item->prepared, &prepared);
    journal_begin(journal);
    bool taken = work_find(journal, item->ref, &work, &batch->arena) &&
                 (work.status == WORK_RUNNING || work.state.size > 0);
    if (!taken && journal_check(journal, &(struct error){0}))
        unlink(arena_printf(&batch->arena, "%s/%s", prepared.directory, prepared.draft));
    journal_rollback(journal);
}

static void tidy(struct batch *batch)
{
    for (const struct item *item = batch->items; item < batch->items + batch->count; item++)
        if (item->prepared.size > 0 && item->outcome->kind != OUTCOME_OK &&
            item->outcome->prepared.size == 0)
            remove_draft(batch, item);
}

const struct sink_type file_sink = {.scheme = "file:",
                                    .batch = 128,
                                    .exactly_once = true,
                                    .open = open_file,
                                    .declare = declare,
                                    .start = start,
                                    .tidy = tidy};
