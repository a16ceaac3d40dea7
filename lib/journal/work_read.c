/* Reading work, and its messages. */
#include "journal/work.h"

#include "base/clock.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "journal/queue.h"

bool work_read_row(struct journal *journal, struct db_rows *row, struct work *work,
                   struct arena *arena)
{
    work->ref = db_integer(row);
    work->n = db_integer(row);
    work->status =
        (enum work_status)stored_enum(journal, row, "the status of some work", WORK_STATUSES);
    work->rank = db_integer(row);
    work->due = work->status == WORK_READY ? 0 : work->rank;
    work->since = db_integer(row);
    work->owner = db_integer(row);
    int64_t flags = db_integer(row);
    work->flags = (unsigned)flags;
    work->attempts = db_integer(row);
    work->tries = db_integer(row);
    work->outage_tries = db_integer(row);
    work->outage_since = db_integer(row);
    work->max_in_flight = db_integer(row);
    work->epoch = db_integer(row);
    work->substitute = db_integer(row);
    work->waiter = db_integer(row);
    work->version = db_integer(row);
    work->undone = db_integer(row);
    work->key = db_copy(row, arena);
    work->reason = db_copy(row, arena);
    work->stderr_tail = db_copy(row, arena);
    work->state = db_copy(row, arena);
    stored_layout(journal, row, "some work", work_layout(work));
    work->cause = (enum cause)stored_enum(journal, row, "the cause of some work", CAUSES);
    work->arrived = db_integer(row);
    work->reply_keys = db_copy(row, arena);
    work->priority = db_integer(row);
    if (flags & ~WORK_FLAGS)
        stored_refuse(journal, "a flag of some work", flags & ~WORK_FLAGS);
    if (work->n < 1 || work->n > CHUNK_MOST_MESSAGES)
        stored_refuse(journal, "the count of some work's messages", work->n);
    if (ref_queue(work->ref) == QUEUE_REFUSED)
        stored_options(journal, work->reading, READING_IDS);
    count_remember(journal, work);
    return !db_has_failed(journal->db);
}

static bool read_work(struct journal *journal, struct db_rows *row, struct work *work,
                      struct arena *arena)
{
    bool found = row && work_read_row(journal, row, work, arena);

    db_done(row);
    return found;
}

static struct message *find_messages(struct journal *journal, const struct work *work, bool load,
                                     struct arena *arena)
{
    struct message *messages = messages_of_work(journal, work, load, arena);
    const struct message *other =
        work->substitute ? messages_read(journal, work->substitute, 1, arena) : messages;

    if (!messages || !other) {
        journal_damaged(journal, "the message of some work");
        return NULL;
    }
    messages->body = other->body;
    messages->format = other->format;
    /* A batch's properties are worked out with its body, and are stored with it. */
    if (work->flags & WORK_BATCH)
        messages->own_props = other->own_props;
    return messages;
}

struct message *work_messages(struct journal *journal, const struct work *work, struct arena *arena)
{
    return find_messages(journal, work, true, arena);
}

bool work_body_is_lost(struct journal *journal, const struct work *work, struct error *error)
{
    int64_t last = work->substitute ? work->substitute : ref_message(work->ref) + work->n - 1;

    return message_is_lost(journal, last, error);
}

struct message *work_messages_unread(struct journal *journal, const struct work *work,
                                     struct arena *arena)
{
    return find_messages(journal, work, false, arena);
}

int64_t work_expiry(struct journal *journal, const struct work *work)
{
    SCOPED_ARENA arena = {0};
    struct chunk_head head;
    struct chunk chunk;

    if (!(work->flags & WORK_EXPIRES) ||
        !chunk_find(journal, ref_message(work->ref), &chunk, &arena) ||
        !chunk_unpack_head(&chunk, &head))
        return NEVER;
    return chunk.at + head.delay + head.expires;
}

bool work_find(struct journal *journal, int64_t ref, struct work *work, struct arena *arena)
{
    return read_work(journal,
                     work_query(journal, SELECT_WORK "WHERE ref <= ?1 ORDER BY ref DESC LIMIT 1",
                                INTEGER(ref)),
                     work, arena) &&
           ref < work->ref + work->n;
}

bool work_next(struct journal *journal, int64_t queue, int64_t after, struct work *work,
               struct arena *arena)
{
    return read_work(
        journal,
        work_query(journal, SELECT_WORK "WHERE ref > ?1 AND ref < ?2 ORDER BY ref LIMIT 1",
                   INTEGER(after ? after : ref_make(queue, 0)), INTEGER(ref_make(queue + 1, 0))),
        work, arena);
}

bool work_next_with(struct journal *journal, int64_t queue, enum work_status status,
                    struct work *work, struct arena *arena)
{
    /* SQLite would not seek on a row value that ends in the rowid, so there are two queries. */
    struct db_rows *row = NULL;
    int64_t due = status == WORK_READY ? work->rank : work->due;

    if (work->ref)
        row = work_query(journal,
                         SELECT_WORK "INDEXED BY work_due WHERE queue = ?1 AND status = ?2 AND "
                                     "due = ?3 AND ref > ?4 ORDER BY ref LIMIT 1",
                         INTEGER(queue), INTEGER(status), INTEGER(due), INTEGER(work->ref));
    if (!row)
        row = work_query(journal,
                         SELECT_WORK "WHERE queue = ?1 AND status = ?2 AND due > ?3 "
                                     "ORDER BY due, ref LIMIT 1",
                         INTEGER(queue), INTEGER(status), INTEGER(work->ref ? due : INT64_MIN));
    return read_work(journal, row, work, arena);
}

size_t work_first_with(struct journal *journal, int64_t queue, enum work_status status,
                       struct work *works, size_t most, struct arena *arena)
{
    size_t count = 0;

    for (struct db_rows *row = work_query(
             journal, SELECT_WORK "WHERE queue = ?1 AND status = ?2 ORDER BY due, ref LIMIT ?3",
             INTEGER(queue), INTEGER(status), INTEGER((int64_t)most));
         row; row = db_next(row))
        count += work_read_row(journal, row, &works[count], arena);
    return count;
}

bool work_has_priorities(struct journal *journal, int64_t queue)
{
    return db_only(work_query(journal,
                              "SELECT 1 FROM work INDEXED BY work_priority WHERE priority <> 0 AND "
                              "queue = ?1 AND status IN (?2, ?3, ?4) AND due <= ?5 LIMIT 1",
                              INTEGER(queue), INTEGER(WORK_READY), INTEGER(WORK_RETRYING),
                              INTEGER(WORK_WAITING), INTEGER(journal->time)));
}

bool work_first_with_priority(struct journal *journal, int64_t queue, enum work_status status,
                              struct work *work, struct arena *arena)
{
    return read_work(journal,
                     work_query(journal,
                                SELECT_WORK
                                "INDEXED BY work_priority WHERE priority <> 0 AND "
                                "queue = ?1 AND status = ?2 AND due <= ?3 ORDER BY due LIMIT 1",
                                INTEGER(queue), INTEGER(status), INTEGER(journal->time)),
                     work, arena);
}

int64_t work_count(struct journal *journal, int64_t queue, enum work_status status, int64_t *oldest)
{
    struct db_rows *row =
        work_query(journal, "SELECT min(since), sum(n) FROM work WHERE queue = ?1 AND status = ?2",
                   INTEGER(queue), INTEGER(status));

    *oldest = row ? db_integer(row) : 0;
    return db_only(row);
}

int64_t work_next_owner(struct journal *journal, int64_t queue, int64_t after)
{
    if (queue)
        return db_only(
            work_query(journal,
                       "SELECT min(owner) FROM work WHERE queue = ?1 AND status = ?2 AND "
                       "owner > ?3",
                       INTEGER(queue), INTEGER(WORK_RUNNING), INTEGER(after)));
    return db_only(work_query(journal,
                              "SELECT min(owner) FROM work WHERE status = ?2 AND owner > ?3 AND "
                              "queue IN (SELECT id FROM queue UNION ALL SELECT ?1)",
                              INTEGER(QUEUE_SCRIPTS), INTEGER(WORK_RUNNING), INTEGER(after)));
}

bool work_is_awaited(struct journal *journal, int64_t queue)
{
    return db_only(work_query(journal, "SELECT 1 FROM work WHERE queue = ?1 AND waiter > 0 LIMIT 1",
                              INTEGER(queue)));
}

/* This looks only under the statuses that some instance has, since a backlog may be very large. */
bool work_has_version(struct journal *journal, int64_t queue, int64_t version)
{
    struct tally tally = tally_work(journal, queue);

    for (enum work_status status = 0; status < WORK_STATUSES; status++)
        if (tally.instances[status] > 0 && !work_has_ended(status) &&
            db_only(work_query(journal,
                               "SELECT 1 FROM work WHERE queue = ?1 AND status = ?2 AND "
                               "version = ?3 LIMIT 1",
                               INTEGER(queue), INTEGER(status), INTEGER(version))))
            return true;
    return false;
}

static void add_count(struct version_count **counts, size_t *count, struct version_count more)
{
    size_t i = 0;

    while (i < *count && (*counts)[i].version < more.version)
        i++;
    if (i < *count && (*counts)[i].version == more.version) {
        (*counts)[i].count += more.count;
        return;
    }
    (void)APPEND(*counts, *count);
    memmove(*counts + i + 1, *counts + i, (*count - 1 - i) * sizeof **counts);
    (*counts)[i] = more;
}

size_t work_count_versions(struct journal *journal, int64_t queue, struct version_count **counts)
{
    struct tally tally = tally_work(journal, queue);
    size_t count = 0;

    *counts = NULL;
    for (enum work_status status = 0; status < WORK_STATUSES; status++) {
        if (tally.instances[status] == 0 || work_has_ended(status))
            continue;
        for (struct db_rows *row =
                 work_query(journal,
                            "SELECT version, count(*) FROM work WHERE queue = ?1 AND status = ?2 "
                            "AND version > 0 GROUP BY version",
                            INTEGER(queue), INTEGER(status));
             row; row = db_next(row)) {
            int64_t version = db_integer(row);
            add_count(counts, &count, (struct version_count){version, db_integer(row)});
        }
    }
    return count;
}

/*
 * The latest record of a message decides: its row of work if it has one, or else its newest entry
 * in the trail.
 */
void work_mark_known(struct journal *journal, int64_t ref, int64_t n, bool *known)
{
    bool has[CHUNK_MOST_MESSAGES] = {0};
    struct event event;

    for (struct db_rows *row = work_query(
             journal,
             "SELECT ref, n, events, seq FROM log WHERE ref >= ?1 AND ref < ?2 UNION ALL "
             "SELECT ref, n, NULL, ?3 FROM work WHERE ref >= ?1 AND ref < ?2 ORDER BY 4",
             INTEGER(ref), INTEGER(ref + n), INTEGER(INT64_MAX));
         row; row = db_next(row)) {
        int64_t index = db_integer(row) - ref, left = db_integer(row);
        struct span events = db_span(row);
        bool returned =
            events.size > 0 && event_unpack(&events, &event) && event.kind == EVENT_RETURNED;
        for (; left > 0 && index < n; left--)
            has[index++] = !returned;
    }
    for (int64_t i = 0; i < n; i++)
        known[i] |= has[i];
}

struct work work_copy(const struct work *work, struct arena *arena)
{
    struct work copy = *work;
    struct span *const spans[] = {&copy.key, &copy.reason, &copy.stderr_tail, &copy.state,
                                  &copy.reply_keys};

    for (size_t i = 0; i < COUNT_OF(spans); i++)
        if (spans[i]->size > 0)
            *spans[i] = arena_copy(arena, *spans[i]);
    return copy;
}

int64_t work_next_awaited_by(struct journal *journal, int64_t instance, int64_t after)
{
    return db_only(work_query(journal,
                              "SELECT ref FROM work WHERE waiter > 0 AND waiter = ?1 AND ref > ?2 "
                              "ORDER BY ref LIMIT 1",
                              INTEGER(instance), INTEGER(after)));
}
