/*
 * The erasure that a person asks for. One commit removes the messages and everything derived from
 * them, so a kill never leaves a copy whose origin is gone. The files are wiped after that commit.
 * Every erasure wipes them, so one that matches nothing still finishes an earlier one that was cut
 * short.
 */
#include "journal/erase.h"

#include "admin/admin.h"
#include "admin/unchecked.h"
#include "journal/scrub.h"
#include "journal/term.h"
#include "publish/slice.h"

#include <inttypes.h>

enum { MOST_NAMED = 10 };

struct erasure {
    struct change_request *request;
    const struct expression *where;
    struct lineage lineage;
    struct unchecked unchecked;
    struct refs erased; /* messages, and the instances of flows */
    int64_t messages;
    int64_t unread; /* purged bodies, which the filter could not look into */
};

/* Tries the filter on the chunks from the id `from` and before `end`, duplicates included. */
static void search(struct erasure *erasure, int64_t from, int64_t end)
{
    struct journal *journal = erasure->request->journal;
    SCOPED_ARENA arena = {0}, scratch = {0};

    for (struct chunk chunk = {.first = from};
         term_next_chunk(journal, erasure->where, chunk.first + chunk.n - 1, &chunk, &arena) &&
         chunk.first < end;
         arena_reset(&arena)) {
        const struct message *messages = chunk_messages(journal, &chunk, 0, chunk.n, true, &arena);
        for (int64_t i = 0; i < chunk.n; i++, arena_reset(&scratch)) {
            if (unchecked_matches(&erasure->unchecked, journal, erasure->where, &messages[i],
                                  &scratch))
                lineage_add(&erasure->lineage, messages[i].id);
            else
                erasure->unread += chunk_is_purged(&chunk) && !chunk_is_dropped(&chunk, i);
        }
    }
}

/* The id below which no further message will be stored. */
static int64_t find_complete(struct journal *journal)
{
    SCOPED_ARENA arena = {0};

    journal_begin_reading(journal);
    int64_t end = chunk_next_id(journal);
    for (struct unfinished change = {0}; unfinished_next(journal, &change, &arena);)
        end = change.kind == UNFINISHED_PUT ? MIN(end, change.first) : end;
    journal_end_reading(journal);
    return end;
}

static bool check_settled(struct erasure *erasure, struct error *error)
{
    struct journal *journal = erasure->request->journal;
    const struct refs *refs = &erasure->lineage.refs;
    SCOPED_ARENA arena = {0};
    int64_t count = 0;
    struct work work;

    if (unfinished_next(journal, &(struct unfinished){0}, &arena))
        return error_set(error, STATUS_LATER,
                         "nothing is erased while a large put or change is under way; try again");
    for (size_t i = 0; i < refs->count; i++, arena_reset(&arena)) {
        if (!work_find(journal, refs->items[i], &work, &arena) || !purge_spares(journal, &work) ||
            ++count > MOST_NAMED)
            continue;
        work.ref = refs->items[i];
        if (work.status == WORK_GATHERED)
            error_notice("%s: is in batch %" PRId64 ", which must be delivered or discarded whole",
                         label_of(journal, &work, &arena), work.due);
        else
            error_notice("%s: %s", label_of(journal, &work, &arena),
                         work_has_ended(work.status)
                             ? "has a step in doubt, or is the last completed run of its job"
                             : "is unfinished or suspended");
    }
    return count == 0 ||
           error_set(error, STATUS_ATTENTION,
                     "nothing is erased, since %" PRId64 " %s the data; finish, discard or "
                     "terminate that work first",
                     count,
                     count == 1 ? "delivery or instance needs" : "deliveries or instances need");
}

/* Erases the messages of one chunk, from refs->items[at] on. Gives the place after them. */
static size_t erase_chunk(struct erasure *erasure, size_t at)
{
    struct journal *journal = erasure->request->journal;
    const struct refs *refs = &erasure->lineage.refs;
    bool chosen[CHUNK_MOST_MESSAGES] = {0};
    SCOPED_ARENA arena = {0};
    struct chunk chunk;

    if (!chunk_find(journal, refs->items[at], &chunk, &arena) || chunk.first > refs->items[at])
        return at + 1;
    for (; at < refs->count && refs->items[at] < chunk.first + chunk.n; at++) {
        chosen[refs->items[at] - chunk.first] = true;
        if (chunk_is_dropped(&chunk, refs->items[at] - chunk.first))
            continue;
        *APPEND(erasure->erased.items, erasure->erased.count) = refs->items[at];
        erasure->messages++;
    }
    if (!erasure->request->dry)
        erase_messages(journal, &chunk, chosen);
    return at;
}

static void erase_work(struct erasure *erasure, int64_t ref)
{
    struct journal *journal = erasure->request->journal;
    SCOPED_ARENA arena = {0};
    struct work work;
    bool found = work_find(journal, ref, &work, &arena);

    if (found && ref_queue(ref) != QUEUE_SCRIPTS)
        *APPEND(erasure->erased.items, erasure->erased.count) = ref;
    if (erasure->request->dry)
        return;
    if (found)
        purge_instance(journal, &work);
    erase_trail(journal, ref);
}

/* Instances go first, since a script's name is read from its message. */
static void erase_lineage(struct erasure *erasure)
{
    const struct change_request *request = erasure->request;
    const struct refs *refs = &erasure->lineage.refs;
    SCOPED_ARENA arena = {0};

    for (size_t i = 0; i < refs->count; i++)
        erase_work(erasure, refs->items[i]);
    for (size_t at = 0; at < refs->count && ref_queue(refs->items[at]) == 0;)
        at = erase_chunk(erasure, at);
    if (request->dry)
        return;
    erase_shared_errors(request->journal, refs->items, refs->count);
    /* Scrub every blob, since a blob may hold duplicates that no chunk names. */
    scrub_ask_all(request->journal);
    if (erasure->messages > 0)
        history_add(request->journal, EVENT_ERASED, NULL,
                    arena_printf(&arena, "%" PRId64 " message%s", erasure->messages,
                                 erasure->messages == 1 ? "" : "s"),
                    request->note);
}

/* Most of the search is done before the lock is taken. */
static bool erase_matches(struct erasure *erasure, struct error *error)
{
    struct journal *journal = erasure->request->journal;
    bool dry = erasure->request->dry;
    int64_t complete = find_complete(journal);

    search(erasure, 1, complete);
    if (!dry)
        slices_finish_telling(journal, SLICES_EVERY_QUEUE);
    (dry ? journal_begin_reading : journal_begin)(journal);
    search(erasure, complete, INT64_MAX);
    lineage_follow(&erasure->lineage);
    bool ok = journal_check(journal, error) && check_settled(erasure, error);
    if (ok)
        erase_lineage(erasure);
    if (ok && !dry)
        return journal_commit(journal, error);
    (dry ? journal_end_reading : journal_rollback)(journal);
    return ok && journal_check(journal, error);
}

static bool wipe(struct journal *journal, struct error *error)
{
    if (erase_remains(journal) && journal_check(journal, error))
        return true;
    if (journal_check(journal, error))
        error_fill(error, STATUS_LATER, "a backup or another reader still needs the old files");
    error_add_context(error, "the messages are gone from listings, but their bytes may still be on "
                             "the disk; run this again");
    return false;
}

static void tell_limits(struct erasure *erasure)
{
    /* A mistyped field matches nothing, and that must not pass for an erasure. */
    if (erasure->erased.count == 0)
        error_notice("no message matches, so none is erased");
    unchecked_tell(&erasure->unchecked, &erasure->lineage);
    if (erasure->unread > 0)
        error_notice("could not look into %" PRId64 " purged bodies; their keys, properties and "
                     "trail are found only by key or property",
                     erasure->unread);
    error_notice(
        "out of reach, and so not erased: backups, archives and exports, files and requests that "
        "were "
        "delivered, and the sources that the data came from%s",
        erase_leaves_server_files(erasure->request->journal)
            ? "; and PostgreSQL's own log, its replicas, and its dead rows until VACUUM FULL"
            : "");
}

bool operate_erase(struct change_request *request, const struct expression *where,
                   struct error *error)
{
    struct journal *journal = request->journal;
    struct erasure erasure = {request, where, .lineage = {.journal = journal}};

    if (!journal_exists(journal))
        return error_set(error, STATUS_MISSING, "box %s: does not exist", journal_box(journal));
    bool ok = erase_matches(&erasure, error);
    for (size_t i = 0; ok && i < erasure.erased.count; i++) {
        int64_t ref = erasure.erased.items[i];
        request->done(request->context,
                      &(struct work){ref, 1, .flags = ref_queue(ref) ? WORK_INSTANCE : 0},
                      "erased");
    }
    ok = ok && (request->dry || wipe(journal, error));
    if (ok)
        tell_limits(&erasure);
    unchecked_release(&erasure.unchecked);
    lineage_release(&erasure.lineage);
    refs_release(&erasure.erased);
    return ok && journal_check(journal, error);
}
