/*
 * How a remote spool's files are taken exactly once. A server has no locks, so the box says which
 * files are claimed, and by whom. Each step is durable before the next begins:
 *
 *     1. a commit with a NAME_SOURCE for each file, under a new id;
 *     2. the renames, to DIR/.sagabox/ID-NAME, or DIR/.sagabox-ID-NAME if no folder can be made;
 *     3. one commit, with the messages, that marks those names as being in the box;
 *     4. the removal of the files;
 *     5. a commit that forgets the names.
 *
 * What a rename answers is never relied on, since the answer may be lost: the next step looks.
 */
#include <inttypes.h>

#include "base/memory.h"
#include "base/random.h"
#include "format/filetype.h"
#include "source/remote.h"

struct remote_claim {
    int64_t id;
    int64_t owner;
    struct remote_file file;
    const char *marker; /* or empty */
    bool in_box;
    bool beside; /* it is in the directory itself, and not in a folder of claims */
    bool finished;
};

static struct name name_of(struct remote_spool *spool, int64_t id)
{
    struct span key =
        name_source_key(SOURCE_RECORD_REMOTE_CLAIM, span_of(spool->url), &spool->source->arena);

    return (struct name){NAME_SOURCE, key, .seq = id};
}

void remote_store_claims(struct remote_spool *spool)
{
    struct journal *journal = spool->source->intake->journal;

    for (const struct remote_claim *claim = spool->claims;
         claim < spool->claims + spool->claim_count; claim++) {
        struct name name = name_of(spool, claim->id);
        struct buffer data = {0};
        pack_number(&data, owner_id(journal));
        pack_span(&data, span_of(claim->file.name));
        pack_number(&data, claim->file.modified);
        pack_number(&data, claim->file.size);
        pack_span(&data, span_of(claim->marker));
        pack_number(&data, claim->in_box);
        pack_number(&data, claim->beside);
        name.data = arena_keep(&data, &spool->source->arena);
        (claim->finished ? name_delete : name_put)(journal, &name);
    }
}

static bool commit_claims(struct remote_spool *spool, struct error *error)
{
    journal_begin(spool->source->intake->journal);
    remote_store_claims(spool);
    return journal_commit(spool->source->intake->journal, error);
}

/* The spool's first claim after the one with this id. */
static bool next_claim(struct remote_spool *spool, int64_t id, struct remote_claim *claim)
{
    struct name name = name_of(spool, id);

    if (!name_next(spool->source->intake->journal, &name, &spool->source->arena))
        return false;
    struct unpacker from = {.rest = name.data};
    *claim = (struct remote_claim){name.seq, .owner = unpack_number(&from)};
    claim->file.name = arena_text(&spool->source->arena, unpack_span(&from));
    claim->file.modified = unpack_number(&from);
    claim->file.size = unpack_number(&from);
    claim->marker = arena_text(&spool->source->arena, unpack_span(&from));
    claim->in_box = unpack_number(&from);
    claim->beside = unpack_number(&from);
    return true;
}

/* Returns where a claim's file, or its marker, is kept while it is claimed. */
static const char *place_of(struct remote_spool *spool, const struct remote_claim *claim,
                            bool marker)
{
    return arena_printf(&spool->source->arena, ".sagabox%c%016" PRIx64 "%s%.200s",
                        claim->beside ? '-' : '/', claim->id, marker ? ".marker" : "-",
                        marker ? "" : names_base(claim->file.name));
}

static enum remote_answer move(struct remote_spool *spool, const char *name, const char *new_name,
                               struct error *error)
{
    return remote_ask(spool, (struct remote_request){REMOTE_MOVE, name, .new_name = new_name}, NULL,
                      error);
}

static enum remote_answer erase(struct remote_spool *spool, const char *name, struct error *error)
{
    return remote_ask(spool, (struct remote_request){REMOTE_REMOVE, .name = name}, NULL, error);
}

static bool sync_folder_of(struct remote_spool *spool, const char *name, struct error *error)
{
    return remote_ask(spool, (struct remote_request){REMOTE_SYNC, .name = name}, NULL, error) ==
           ANSWER_DONE;
}

static struct span folder_of(const struct remote_claim *claim)
{
    return (struct span){claim->file.name,
                         (size_t)(names_base(claim->file.name) - claim->file.name)};
}

/*
 * Syncs the server's folders. Otherwise a crash of the server could undo a rename or a removal that
 * the box already relies on, and bring the file back.
 */
static bool sync_claims(struct remote_spool *spool, struct error *error)
{
    const struct remote_claim *claims = spool->claims;
    bool ok = sync_folder_of(spool, place_of(spool, claims, false), error);

    for (size_t i = 0; ok && i < spool->claim_count; i++)
        if (i == 0 || !span_equal(folder_of(&claims[i]), folder_of(&claims[i - 1])))
            ok = sync_folder_of(spool, claims[i].file.name, error);
    return ok;
}

/* The marker is moved first. Left behind, it would make the next file of that name look ready. */
static bool claim_file(struct remote_spool *spool, const struct remote_claim *claim,
                       struct error *error)
{
    struct remote_file marker = {.name = place_of(spool, claim, true)};
    enum remote_answer answer =
        *claim->marker ? move(spool, claim->marker, marker.name, error) : ANSWER_DONE;

    if (answer == ANSWER_MISSING)
        answer = remote_stamp(spool, &marker, error);
    if (answer == ANSWER_DONE)
        answer = move(spool, claim->file.name, place_of(spool, claim, false), error);
    if (answer == ANSWER_REFUSED)
        source_complain(spool->source, STATUS_IO, "%s: cannot claim it: %s", claim->file.name,
                        error->text);
    return answer != ANSWER_NONE;
}

/*
 * Moves a claimed file back to the spool. If another file has taken its name, it stays claimed, and
 * the next run tries it from where it is.
 */
static bool give_back(struct remote_spool *spool, struct remote_claim *claim, struct error *error)
{
    enum remote_answer answer = move(spool, place_of(spool, claim, false), claim->file.name, error);
    const char *marker = place_of(spool, claim, true);

    if ((answer == ANSWER_DONE || answer == ANSWER_MISSING) && *claim->marker &&
        (answer = move(spool, marker, claim->marker, error)) == ANSWER_EXISTS)
        answer = erase(spool, marker, error);
    claim->finished = answer == ANSWER_DONE || answer == ANSWER_MISSING;
    return answer != ANSWER_NONE;
}

static enum remote_answer dispose(struct remote_spool *spool, const struct remote_claim *claim,
                                  bool marker, struct error *error)
{
    const char *done = spool->options->done, *place = place_of(spool, claim, marker);

    if (!done)
        return erase(spool, place, error);
    const char *path = arena_printf(&spool->source->arena, "%s/%s", done,
                                    marker ? claim->marker : claim->file.name);
    enum remote_answer answer = move(spool, place, path, error);
    if (answer != ANSWER_EXISTS)
        return answer;
    return move(spool, place,
                arena_printf(&spool->source->arena, "%s.%016" PRIx64, path, claim->id), error);
}

static bool remove_file(struct remote_spool *spool, struct remote_claim *claim, struct error *error)
{
    enum remote_answer answer = *claim->marker ? dispose(spool, claim, true, error) : ANSWER_DONE;

    if (answer == ANSWER_DONE || answer == ANSWER_MISSING)
        answer = dispose(spool, claim, false, error);
    claim->finished = answer == ANSWER_DONE || answer == ANSWER_MISSING;
    if (!claim->finished && answer != ANSWER_NONE)
        source_complain(spool->source, STATUS_IO,
                        "%s: is in the box, but cannot be removed from %s: %s; later runs "
                        "retry only that",
                        claim->file.name, place_of(spool, claim, false),
                        answer == ANSWER_EXISTS ? "its name is taken" : error->text);
    return answer != ANSWER_NONE;
}

static bool read_claims(struct remote_spool *spool, struct error *error)
{
    if (!sync_claims(spool, error))
        return false;
    for (struct remote_claim *claim = spool->claims; claim < spool->claims + spool->claim_count;
         claim++) {
        if (claim->in_box)
            continue;
        enum remote_answer answer =
            remote_read(spool, &claim->file, place_of(spool, claim, false), error);
        if (answer == ANSWER_NONE)
            return false;
        claim->in_box = answer == ANSWER_DONE;
    }
    spool->source->stores = true;
    return true;
}

/* Steps 4 and 5. After a failure the files stay claimed, for the next look to go on with. */
bool remote_acknowledge(struct remote_spool *spool, struct error *error)
{
    for (struct remote_claim *claim = spool->claims; claim < spool->claims + spool->claim_count;
         claim++)
        if (!(claim->in_box ? remove_file : give_back)(spool, claim, error))
            return false;
    return sync_claims(spool, error) && commit_claims(spool, error);
}

static bool decide_where_claims_go(struct remote_spool *spool, struct error *error)
{
    if (spool->claims_go != CLAIMS_UNDECIDED)
        return true;
    enum remote_answer answer = remote_ask(
        spool, (struct remote_request){REMOTE_MAKE_FOLDER, .name = ".sagabox"}, NULL, error);
    if (answer != ANSWER_NONE)
        spool->claims_go = answer == ANSWER_DONE ? CLAIMS_IN_FOLDER : CLAIMS_BESIDE;
    return answer != ANSWER_NONE;
}

bool remote_claim_files(struct remote_spool *spool, const struct remote_file *files, size_t count,
                        struct error *error)
{
    if (!decide_where_claims_go(spool, error))
        return false;
    spool->claims = arena_take(&spool->source->arena, count * sizeof *spool->claims);
    spool->claim_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *marker = spool_marker_of(spool->options, files[i].name, &spool->source->arena);
        spool->claims[i] =
            (struct remote_claim){random_id(), .file = files[i], .marker = marker ? marker : "",
                                  .beside = spool->claims_go == CLAIMS_BESIDE};
    }
    bool ok = commit_claims(spool, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = claim_file(spool, &spool->claims[i], error);
    return ok && read_claims(spool, error);
}

/*
 * Takes over the batch's one claim if its owner is dead. The batch is left empty unless the claim
 * is this run's, or has now become so.
 */
static bool take_over(struct remote_spool *spool, struct error *error)
{
    struct journal *journal = spool->source->intake->journal;
    struct remote_claim *claim = spool->claims, seen = *claim;
    enum owner_state state = OWNER_REAPED;

    if (seen.owner != owner_id(journal) && !reap_and_wait(journal, seen.owner, &state, error))
        return false;
    journal_begin(journal);
    spool->claim_count = state == OWNER_REAPED && next_claim(spool, seen.id - 1, claim) &&
                         claim->id == seen.id && claim->owner == seen.owner;
    remote_store_claims(spool);
    return journal_commit(journal, error);
}

bool remote_recover(struct remote_spool *spool, struct error *error)
{
    struct remote_claim *claim = spool->claims = arena_take(&spool->source->arena, sizeof *claim);

    while (spool->claim_count == 0 && next_claim(spool, spool->recovered, claim)) {
        spool->recovered = claim->id;
        if (spool_chooses(spool->options, claim->file.name) && !take_over(spool, error))
            return false;
    }
    if (spool->claim_count == 0)
        return journal_check(spool->source->intake->journal, error);
    if (claim->in_box)
        source_complain(spool->source, STATUS_OK,
                        "%s: is in the box already, from an earlier run; only its removal is left",
                        claim->file.name);
    return read_claims(spool, error);
}
