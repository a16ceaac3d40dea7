/*
 * How a remote spool's files are taken exactly once. A server has no locks, so the box says which
 * files are claimed, and by whom. Each step is durable before the next begins:
 *
 *     1. a commit with a NAME_SOURCE for each file, under a new id;
 *     2. the renames, to DIR/.sagabox/ID-NAME;
 *     3. one commit, with the messages, that marks those names as being in the box;
 *     4. the removal of the files;
 *     5. a commit that forgets the names.
 *
 * What a rename answers is never relied on, since the answer may be lost: the next step looks.
 */
#include "source/remote.h"

#include "base/memory.h"
#include "base/pack.h"
#include "base/random.h"
#include "format/names.h"
#include "journal/name.h"
#include "loop/reap.h"

#include <inttypes.h>

struct claim {
    int64_t id;
    int64_t owner;
    struct sighting file;
    const char *marker; /* or empty */
    bool in_box;
    bool finished;
};

struct batch {
    struct source *source;
    struct claim *claims;
    size_t count;
};

static struct name name_of(struct source *source, int64_t id)
{
    const char *key = arena_printf(&source->arena, "remote:%s", source->plan->options.from);

    return (struct name){NAME_SOURCE, span_of(key), .seq = id};
}

static bool store_claims(void *context)
{
    const struct batch *batch = context;
    struct journal *journal = batch->source->intake->journal;

    for (const struct claim *claim = batch->claims; claim < batch->claims + batch->count; claim++) {
        struct name name = name_of(batch->source, claim->id);
        struct buffer data = {0};
        pack_number(&data, owner_id(journal));
        pack_span(&data, span_of(claim->file.name));
        pack_number(&data, claim->file.modified);
        pack_number(&data, claim->file.size);
        pack_span(&data, span_of(claim->marker));
        pack_number(&data, claim->in_box);
        name.data = arena_keep(&data, &batch->source->arena);
        (claim->finished ? name_delete : name_put)(journal, &name);
    }
    return true;
}

static bool commit_claims(struct batch *batch, struct error *error)
{
    journal_begin(batch->source->intake->journal);
    store_claims(batch);
    return journal_commit(batch->source->intake->journal, error);
}

/* The spool's first claim after the one with this id. */
static bool next_claim(struct source *source, int64_t id, struct claim *claim)
{
    struct name name = name_of(source, id);

    if (!name_next(source->intake->journal, &name, &source->arena))
        return false;
    struct unpacker from = {.rest = name.data};
    *claim = (struct claim){name.seq, .owner = unpack_number(&from)};
    claim->file.name = arena_text(&source->arena, unpack_span(&from));
    claim->file.modified = unpack_number(&from);
    claim->file.size = unpack_number(&from);
    claim->marker = arena_text(&source->arena, unpack_span(&from));
    claim->in_box = unpack_number(&from);
    return true;
}

/* Where its file is while it is claimed, or its marker. */
static const char *place_of(struct source *source, const struct claim *claim, bool marker)
{
    return arena_printf(&source->arena, ".sagabox/%016" PRIx64 "%s%.200s", claim->id,
                        marker ? ".marker" : "-", marker ? "" : names_base(claim->file.name));
}

static enum source_answer move(struct source *source, const char *name, const char *new_name,
                               struct error *error)
{
    return source_ask(source, (struct remote_errand){REMOTE_MOVE, name, .new_name = new_name}, NULL,
                      error);
}

static enum source_answer erase(struct source *source, const char *name, struct error *error)
{
    return source_ask(source, (struct remote_errand){REMOTE_REMOVE, .name = name}, NULL, error);
}

/* The marker goes first, so that it is never left to vouch for the next file of that name. */
static bool claim_file(struct source *source, const struct claim *claim, struct error *error)
{
    struct sighting marker = {.name = place_of(source, claim, true)};
    enum source_answer answer =
        *claim->marker ? move(source, claim->marker, marker.name, error) : ANSWER_DONE;

    if (answer == ANSWER_MISSING)
        answer = source_stamp(source, &marker, error);
    if (answer == ANSWER_DONE)
        answer = move(source, claim->file.name, place_of(source, claim, false), error);
    if (answer == ANSWER_REFUSED)
        source_complain(source, STATUS_IO, "%s: cannot claim it: %s", claim->file.name,
                        error->text);
    return answer != ANSWER_NONE;
}

/* If its name has been taken again it stays claimed, and the next run tries it there. */
static bool give_back(struct source *source, struct claim *claim, struct error *error)
{
    enum source_answer answer =
        move(source, place_of(source, claim, false), claim->file.name, error);
    const char *marker = place_of(source, claim, true);

    if ((answer == ANSWER_DONE || answer == ANSWER_MISSING) && *claim->marker &&
        (answer = move(source, marker, claim->marker, error)) == ANSWER_EXISTS)
        answer = erase(source, marker, error);
    claim->finished = answer == ANSWER_DONE || answer == ANSWER_MISSING;
    return answer != ANSWER_NONE;
}

static enum source_answer dispose(struct source *source, const struct claim *claim, bool marker,
                                  struct error *error)
{
    const char *done = source->plan->spool.done, *place = place_of(source, claim, marker);

    if (!done)
        return erase(source, place, error);
    const char *path =
        arena_printf(&source->arena, "%s/%s", done, marker ? claim->marker : claim->file.name);
    enum source_answer answer = move(source, place, path, error);
    if (answer != ANSWER_EXISTS)
        return answer;
    return move(source, place, arena_printf(&source->arena, "%s.%016" PRIx64, path, claim->id),
                error);
}

static bool remove_file(struct source *source, struct claim *claim, struct error *error)
{
    enum source_answer answer = *claim->marker ? dispose(source, claim, true, error) : ANSWER_DONE;

    if (answer == ANSWER_DONE || answer == ANSWER_MISSING)
        answer = dispose(source, claim, false, error);
    claim->finished = answer == ANSWER_DONE || answer == ANSWER_MISSING;
    if (!claim->finished && answer != ANSWER_NONE)
        source_complain(source, STATUS_IO,
                        "%s: is in the box, but cannot be removed from .sagabox/: %s; later runs "
                        "retry only that",
                        claim->file.name,
                        answer == ANSWER_EXISTS ? "its name is taken" : error->text);
    return answer != ANSWER_NONE;
}

/* Steps 3 to 5. After a failure the files stay claimed, for the next look to go on with. */
static bool finish_batch(struct batch *batch, struct error *error)
{
    struct source *source = batch->source;
    struct claim *end = batch->claims + batch->count;

    for (struct claim *claim = batch->claims; claim < end; claim++) {
        if (claim->in_box)
            continue;
        enum source_answer answer =
            source_read(source, &claim->file, place_of(source, claim, false), error);
        if (answer == ANSWER_NONE)
            return false;
        claim->in_box = answer == ANSWER_DONE;
    }
    bool ok = intake_commit(source->intake, source->intake->parcel,
                            &(struct rider){store_claims, batch, 0}, error);
    for (struct claim *claim = batch->claims; ok && claim < end; claim++)
        ok = (claim->in_box ? remove_file : give_back)(source, claim, error);
    return ok && commit_claims(batch, error);
}

bool source_claim(struct source *source, const struct sighting *files, size_t count,
                  struct error *error)
{
    struct batch batch = {source, arena_take(&source->arena, count * sizeof *batch.claims), count};

    for (size_t i = 0; i < count; i++) {
        const char *marker = spool_marker_of(&source->plan->spool, files[i].name, &source->arena);
        batch.claims[i] =
            (struct claim){random_id(), .file = files[i], .marker = marker ? marker : ""};
    }
    bool ok = count == 0 || commit_claims(&batch, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = claim_file(source, &batch.claims[i], error);
    return ok && (count == 0 || finish_batch(&batch, error));
}

/* Leaves the batch empty unless the claim is this run's, or has now become so. */
static bool take_over(struct batch *batch, struct error *error)
{
    struct journal *journal = batch->source->intake->journal;
    struct claim *claim = batch->claims, seen = *claim;
    enum owner_state state = OWNER_REAPED;

    if (seen.owner != owner_id(journal) && !reap_and_wait(journal, seen.owner, &state, error))
        return false;
    journal_begin(journal);
    batch->count = state == OWNER_REAPED && next_claim(batch->source, seen.id - 1, claim) &&
                   claim->id == seen.id && claim->owner == seen.owner;
    store_claims(batch);
    return journal_commit(journal, error);
}

bool source_recover(struct source *source, struct error *error)
{
    struct claim claim;
    bool ok = true;

    for (int64_t id = 0; ok && next_claim(source, id, &claim); arena_reset(&source->arena)) {
        struct batch batch = {source, &claim, 0};
        id = claim.id;
        ok = !spool_chooses(&source->plan->spool, claim.file.name) || take_over(&batch, error);
        if (!ok || batch.count == 0)
            continue;
        if (claim.in_box)
            source_complain(source, STATUS_OK,
                            "%s: is in the box already; only its removal is left", claim.file.name);
        ok = finish_batch(&batch, error);
    }
    return ok && journal_check(source->intake->journal, error);
}
