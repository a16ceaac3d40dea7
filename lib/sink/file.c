/* Deliveries to files, and the renaming of all drafts that are on this host: see draft.h. */
#include "sink/draft.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* An item that is too large to be written while other ports wait. */
struct large_file {
    struct draft_writer writer;
    struct item *item;
    int64_t offset;
};

/* Drafts are synced in groups, so that the file system can make one commit for them all. */
enum { MOST_UNSYNCED = 32 };

struct unsynced {
    struct item *item;
    struct file_draft draft;
    int fd;
};

/* The directory that a batch is working in. It is synced once, for all the names in it. */
struct open_directory {
    const char *directory;
    int fd;
    int64_t identity;
    size_t first_item;
    struct unsynced unsynced[MOST_UNSYNCED];
    size_t unsynced_count;
};

static bool open_file(struct sink *sink, struct arena *arena, struct error *error)
{
    return filename_compile(sink->target, sink->compiled, arena, error);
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

static void end_draft(struct batch *batch, const struct open_directory *place,
                      struct unsynced *unsynced, bool sound)
{
    const struct file_draft *draft = &unsynced->draft;

    unsynced->item->outcome =
        sound ? draft_outcome(batch, draft) : draft_failure(batch, draft->directory, draft->path);
    if (!sound)
        unlinkat(place->fd, draft->name, 0);
    file_close(&unsynced->fd);
}

static void sync_drafts(struct batch *batch, struct open_directory *place)
{
    for (size_t i = 0; i < place->unsynced_count; i++)
        file_start_sync(place->unsynced[i].fd);
    for (size_t i = 0; i < place->unsynced_count; i++)
        end_draft(batch, place, &place->unsynced[i], fsync(place->unsynced[i].fd) == 0);
    place->unsynced_count = 0;
}

/*
 * Writes an item's draft. The item gets its outcome at once on a failure, and otherwise when
 * sync_drafts runs.
 */
static void write_draft(struct batch *batch, struct item *item, struct open_directory *place)
{
    struct unsynced *unsynced = &place->unsynced[place->unsynced_count];
    struct error error;

    unsynced->item = item;
    if (!draft_name(batch, item, batch->sink->compiled, NULL, &unsynced->draft, &error)) {
        item->outcome = batch_refusal(batch, &error);
        return;
    }
    unsynced->draft.identity = place->identity;
    if ((unsynced->fd = draft_create(&unsynced->draft, place->fd)) < 0 ||
        !batch_write(batch, item, 1, unsynced->fd, &error))
        end_draft(batch, place, unsynced, false);
    else if (++place->unsynced_count == MOST_UNSYNCED)
        sync_drafts(batch, place);
}

static bool is_large(const struct batch *batch, const struct item *item)
{
    return item->draft.size == 0 && batch->sink->framing == FRAMING_BODY &&
           item->message->body.size > DRAFT_STEP;
}

static bool write_large(struct draft_writer *writer, int fd, bool *done, struct error *error)
{
    struct large_file *large = (struct large_file *)writer;
    const struct body *body = &large->item->message->body;
    SCOPED_BUFFER scratch = {0};
    struct span part = {0};
    bool ok = true;

    for (int64_t end = large->offset + DRAFT_STEP;
         ok && large->offset < end && large->offset < body->size;
         large->offset += (int64_t)part.size)
        ok = body_part(body, large->offset, &scratch, &part, error) &&
             (file_write(fd, part) || error_system(error, "write"));
    *done = large->offset == body->size;
    return ok;
}

/* Gives the item at hand, if any, its outcome, and goes on to the next that has none. */
static void next_large(struct draft_writer *writer, const struct outcome *outcome)
{
    struct large_file *large = (struct large_file *)writer;
    struct batch *batch = writer->batch;
    struct error error;

    if (outcome)
        large->item->outcome = outcome;
    for (large->offset = 0; large->item < batch->items + batch->count; large->item++) {
        if (large->item->outcome)
            continue;
        if (draft_name(batch, large->item, batch->sink->compiled, NULL, &writer->draft, &error)) {
            draft_write(writer);
            return;
        }
        large->item->outcome = batch_refusal(batch, &error);
    }
    batch->ended = true;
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
    outcome->draft = item->draft;
    return outcome;
}

/*
 * Whether a rename that failed with this errno may still have happened. A network share's server
 * may have done the rename, and its answer was then lost, or the request was sent again.
 */
static bool may_have_happened(int number)
{
    return number == EIO || number == ENOENT || number == ESTALE || number == ENOTCONN ||
           number == ETIMEDOUT || number == ECONNABORTED || number == ECONNRESET ||
           number == EHOSTDOWN || number == EAGAIN || number == EINTR;
}

static const struct outcome *finish(struct batch *batch, const struct item *item,
                                    const struct file_draft *draft,
                                    const struct open_directory *place)
{
    const struct outcome *outcome =
        batch_outcome(batch, OUTCOME_OK, "file:%s%s", place->directory, draft->path);
    struct span name = span_of(draft->path);
    bool nested = span_has(name, '/');
    bool drafted = faccessat(place->fd, draft->name, F_OK, 0) == 0;

    if (!drafted && errno != ENOENT)
        return keeping(draft_failure(batch, place->directory, ""), item);
    if (!drafted && place->identity != draft->identity)
        return keeping(batch_outcome(batch, OUTCOME_UNKNOWN,
                                     "%s is not the directory in which %s was being delivered",
                                     place->directory, draft->path),
                       item);
    int parent = open_parent(place->fd, &name, &batch->arena);
    if (drafted &&
        (parent < 0 ||
         !(draft->overwrite ? renameat(place->fd, draft->name, parent, name.data) == 0
                            : file_rename_once(place->fd, draft->name, parent, name.data))))
        outcome = may_have_happened(errno) || draft->shared
                      ? keeping(draft_failure(batch, place->directory, draft->path), item)
                      : draft_failure(batch, place->directory, draft->path);
    else if (nested && parent >= 0 && fsync(parent) != 0)
        outcome = keeping(draft_failure(batch, place->directory, ""), item);
    file_close(&parent);
    return outcome;
}

/* Nothing that was done in a directory counts until the directory is synced. */
static void leave(struct batch *batch, struct open_directory *place, size_t end)
{
    sync_drafts(batch, place);
    if (place->fd >= 0 && fsync(place->fd) != 0) {
        int number = errno;
        for (struct item *item = &batch->items[place->first_item]; item < &batch->items[end];
             item++) {
            errno = number;
            if (item->outcome &&
                (item->outcome->kind == OUTCOME_OK || item->outcome->kind == OUTCOME_DRAFTED))
                item->outcome = keeping(draft_failure(batch, place->directory, ""), item);
        }
    }
    file_close(&place->fd);
}

/* Makes `directory` the open one. Returns NULL, or the outcome for an item if that fails. */
static struct outcome *enter(struct batch *batch, struct open_directory *place,
                             const char *directory, size_t index)
{
    struct stat status;

    if (place->fd >= 0 && strcmp(place->directory, directory) == 0)
        return NULL;
    leave(batch, place, index);
    *place = (struct open_directory){directory, open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                     .first_item = index};
    if (place->fd >= 0 && fstat(place->fd, &status) == 0)
        place->identity = draft_identify(batch->supervisor->journal, &status);
    struct outcome *failure = place->fd < 0 ? draft_failure(batch, directory, "") : NULL;
    struct outcome *lost = draft_check_mount(batch, directory);
    if (lost)
        file_close(&place->fd);
    return lost ? lost : failure;
}

static void start(struct batch *batch)
{
    const struct filename *filename = batch->sink->compiled;
    struct open_directory place = {.fd = -1};

    for (size_t i = 0; i < batch->count; i++) {
        struct item *item = &batch->items[i];
        struct file_draft draft = {0};
        if (i > 0 && item->draft.size > 0 && span_equal(item->draft, item[-1].draft))
            item->outcome = item[-1].outcome;
        if (item->outcome || is_large(batch, item))
            continue;
        if (item->draft.size > 0)
            draft_unpack(item->draft, &draft, &batch->arena);
        else
            draft.directory = filename->directory;
        struct outcome *failure = enter(batch, &place, draft.directory, i);
        if (failure)
            item->outcome = keeping(failure, item);
        else if (item->draft.size > 0)
            item->outcome = finish(batch, item, &draft, &place);
        else
            write_draft(batch, item, &place);
    }
    leave(batch, &place, batch->count);

    struct large_file *large = arena_take(&batch->arena, sizeof *large);
    *large =
        (struct large_file){{batch, .more = write_large, .ended = next_large}, batch->items, 0};
    next_large(&large->writer, NULL);
}

/*
 * A draft may be removed only once the box has forgotten it, since until then its absence means
 * "delivered". The next attempt's draft has the same name, so the write lock is held here to keep
 * that attempt from starting.
 */
static void remove_draft(struct batch *batch, const struct item *item)
{
    struct journal *journal = batch->supervisor->journal;
    struct file_draft draft;
    struct work work;

    draft_unpack(item->draft, &draft, &batch->arena);
    journal_begin(journal);
    bool taken = work_find(journal, item->ref, &work, &batch->arena) &&
                 (work.status == WORK_RUNNING || work.state.size > 0);
    if (!taken && journal_check(journal, &(struct error){0}))
        unlink(arena_printf(&batch->arena, "%s%s", draft.directory, draft.name));
    journal_rollback(journal);
}

static void clean_up(struct batch *batch)
{
    for (const struct item *item = batch->items; item < batch->items + batch->count; item++)
        if (item->draft.size > 0 && item->outcome->kind != OUTCOME_OK &&
            item->outcome->draft.size == 0)
            remove_draft(batch, item);
}

const struct sink_type file_sink = {.scheme = "file:",
                                    .options = {filename_options},
                                    .size = sizeof(struct filename),
                                    .batch = 128,
                                    .exactly_once = true,
                                    .is_path = true,
                                    .open = open_file,
                                    .declare = declare,
                                    .start = start,
                                    .clean_up = clean_up};
