#include "sink/draft.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/pack.h"
#include "journal/home.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

bool draft_name(struct batch *batch, const struct item *item, const struct filename *filename,
                const char *ending, struct prepared *prepared, struct error *error)
{
    bool enveloped = batch->sink->framing == FRAMING_ENVELOPE;
    struct buffer key = {0}, usual = {0}, path = {0};

    key_add(&key, item->message->nonce, item->ref, item->epoch);
    buffer_printf(
        &usual, "%09" PRId64 "-%s.%s", item->message->id, buffer_text(&key) + key.size - 8,
        ending ? ending : format_extension(enveloped ? FORMAT_JSON : item->message->format));
    bool named = filename_fill(filename, item->message, buffer_text(&usual), &path, error);
    *prepared = (struct prepared){filename->directory, .overwrite = batch->sink->port.overwrite};
    if (filename->directory)
        prepared->draft = arena_printf(&batch->arena, FILENAME_OWN_PREFIX "-%s.tmp", key.data);
    prepared->path = arena_keep(&path, &batch->arena).data;
    buffer_release(&key);
    buffer_release(&usual);
    return named;
}

struct outcome *draft_outcome(struct batch *batch, const struct prepared *prepared)
{
    struct outcome *outcome = batch_outcome(batch, OUTCOME_PREPARED, "prepared");
    struct buffer bytes = {0};

    pack_span(&bytes, span_of(prepared->directory));
    pack_number(&bytes, prepared->identity);
    pack_span(&bytes, span_of(prepared->draft));
    pack_span(&bytes, span_of(prepared->path));
    pack_number(&bytes, prepared->overwrite);
    pack_number(&bytes, prepared->shared);
    outcome->prepared = arena_keep(&bytes, &batch->arena);
    return outcome;
}

void draft_unpack(struct span packed, struct prepared *prepared, struct arena *arena)
{
    struct unpacker from = {.rest = packed};

    prepared->directory = arena_text(arena, unpack_span(&from));
    prepared->identity = unpack_number(&from);
    prepared->draft = arena_text(arena, unpack_span(&from));
    prepared->path = arena_text(arena, unpack_span(&from));
    prepared->overwrite = unpack_number(&from);
    prepared->shared = unpack_number(&from);
}

int64_t draft_identify(const struct journal *journal, const struct stat *directory)
{
    return (int64_t)directory->st_ino ^ home_mark(journal);
}

struct outcome *draft_failure(struct batch *batch, const char *directory, const char *name)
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

struct outcome *draft_name_is_taken(struct batch *batch, const struct prepared *prepared)
{
    errno = EEXIST;
    return draft_failure(batch, prepared->directory, prepared->path);
}

/* What an earlier attempt left was never recorded, and may still be being written to. */
int draft_create(const struct prepared *prepared, int directory)
{
    unlinkat(directory, prepared->draft, 0);
    return openat(directory, prepared->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static void trickle_end(struct trickle *trickle, const struct outcome *outcome)
{
    events_remove(&trickle->batch->supervisor->events, &trickle->draft);
    if (outcome->kind != OUTCOME_PREPARED && trickle->draft.fd >= 0)
        unlinkat(trickle->directory, trickle->prepared.draft, 0);
    file_close(&trickle->draft.fd);
    file_close(&trickle->directory);
    trickle->ended(trickle, outcome);
}

/* A file is always ready to be written, so this runs once for each wait. */
static void trickle_on(void *context)
{
    struct trickle *trickle = context;
    const struct prepared *prepared = &trickle->prepared;
    struct batch *batch = trickle->batch;
    struct error error;
    bool done = false;

    if (!trickle->more(trickle, trickle->draft.fd, &done, &error)) {
        error_add_context(&error, "%s%s", prepared->directory, prepared->path);
        trickle_end(trickle, batch_refusal(batch, &error));
    } else if (!done) {
        file_start_sync(trickle->draft.fd);
    } else if (fsync(trickle->draft.fd) != 0 || fsync(trickle->directory) != 0) {
        trickle_end(trickle, draft_failure(batch, prepared->directory, prepared->path));
    } else {
        trickle_end(trickle, draft_outcome(batch, prepared));
    }
}

void trickle_start(struct trickle *trickle)
{
    struct prepared *prepared = &trickle->prepared;
    struct batch *batch = trickle->batch;
    struct stat status;

    trickle->draft = (struct watch){-1, true, trickle_on, trickle};
    trickle->directory = open(prepared->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (trickle->directory < 0 || fstat(trickle->directory, &status) != 0) {
        trickle_end(trickle, draft_failure(batch, prepared->directory, ""));
        return;
    }
    prepared->identity = draft_identify(batch->supervisor->journal, &status);
    /* The rename decides, but by then the work is done, and a shared draft cannot be given up. */
    if (!prepared->overwrite &&
        fstatat(trickle->directory, prepared->path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        trickle_end(trickle, draft_name_is_taken(batch, prepared));
    else if ((trickle->draft.fd = draft_create(prepared, trickle->directory)) < 0)
        trickle_end(trickle, draft_failure(batch, prepared->directory, prepared->path));
    else
        events_add(&batch->supervisor->events, &trickle->draft);
}
