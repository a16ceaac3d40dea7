#include <inttypes.h>

#include "base/memory.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/undo.h"

enum { MOST_OF_A_KIND = 100 };

/* Every rule has these parameters, and is one statement, so that it sees one state of the box. */
#define MESSAGE_BITS "?1"
#define INSTANCE "?2"
#define REPLY "?3"
#define BLOCKED "?4"
#define PARKED "?5"
#define MAILED "?6"
#define SUSPENDED "?7"
#define ENDED "(?8, ?15, ?16)"
#define STATUSES "?9"
#define REPLY_MAIL "?10"
#define WAITS "?11"
#define PARKED_NAMES "?12"
#define SCRIPTS "?13"
#define PER_QUEUE "?14"
#define LIMIT " LIMIT ?17"

#define IS_INSTANCE(ref)                                                                           \
    "SELECT 1 FROM work i WHERE i.ref = " ref " AND (i.flags & " INSTANCE ") <> 0"
#define IS_LIVE(ref) IS_INSTANCE(ref) " AND i.status NOT IN " ENDED
#define IS_STORED(id, n)                                                                           \
    "SELECT 1 FROM chunk c WHERE c.first = (SELECT max(first) FROM chunk WHERE first <= " id       \
    ") AND c.first + c.n >= " id " + " n

/* Each query gives the refs that break its rule. */
static const struct box_rule {
    const char *fault;
    const char *sql;
} rules[] = {
    {"its block of messages overlaps the next block",
     "SELECT first FROM chunk c WHERE first + n > "
     "(SELECT min(first) FROM chunk WHERE first > c.first)" LIMIT},
    {"its queue, count or status is impossible",
     "SELECT ref FROM work WHERE queue <> ref / " PER_QUEUE " OR n < 1 OR status < 0 OR "
     "status >= " STATUSES " OR (n > 1 AND (key IS NOT NULL OR (flags & " INSTANCE ") <> 0)) OR "
     "(queue > " SCRIPTS " AND queue NOT IN (SELECT id FROM queue))" LIMIT},
    {"its messages are missing, or are not all in one block",
     "SELECT ref FROM work w WHERE queue <> " SCRIPTS " AND status NOT IN " ENDED
     " AND NOT EXISTS (" IS_STORED("(w.ref & " MESSAGE_BITS ")", "w.n") ")" LIMIT},
    {"the body that replaces its own is missing",
     "SELECT ref FROM work w WHERE substitute > 0 AND status NOT IN " ENDED
     " AND NOT EXISTS (" IS_STORED("w.substitute", "1") ")" LIMIT},
    {"its work overlaps the next", "SELECT ref FROM work w WHERE n > 1 AND ref + n > "
                                   "(SELECT min(ref) FROM work WHERE ref > w.ref)" LIMIT},
    {"it is blocked, and so is all other work with its key",
     "SELECT min(ref) FROM work WHERE key IS NOT NULL GROUP BY queue, key HAVING "
     "sum(CASE WHEN status = " BLOCKED " THEN 1 ELSE 0 END) > 0 AND "
     "sum(CASE WHEN status IN (" BLOCKED ", " MAILED ") THEN 0 ELSE 1 END) = 0" LIMIT},
    {"it is blocked but has no key, or has ended but still holds its key",
     "SELECT ref FROM work WHERE (status = " BLOCKED " AND key IS NULL) OR "
     "(status IN " ENDED " AND key IS NOT NULL)" LIMIT},
    {"it has mail, but is no instance",
     "SELECT DISTINCT instance FROM mail m WHERE NOT EXISTS (" IS_INSTANCE("m.instance") ")" LIMIT},
    {"it is in an instance's mail, but its status does not say so",
     "SELECT ref FROM mail m WHERE kind = " REPLY_MAIL " AND NOT EXISTS "
     "(SELECT 1 FROM work WHERE ref = m.ref AND status = " MAILED ")" LIMIT},
    {"it was handed to an instance, but is in no live instance's mail",
     "SELECT ref FROM work WHERE status = " MAILED " AND ref NOT IN "
     "(SELECT ref FROM mail m WHERE EXISTS (" IS_LIVE("m.instance") "))" LIMIT},
    {"the instance that waits for its outcome does not exist",
     "SELECT ref FROM work w WHERE waiter > 0 AND NOT EXISTS (" IS_INSTANCE("w.waiter") ")" LIMIT},
    {"it waits for a reply, but is no live instance",
     "SELECT DISTINCT ref FROM name n WHERE space = " WAITS
     " AND NOT EXISTS (" IS_LIVE("n.ref") ")" LIMIT},
    {"it is listed as a parked reply, but has no row of work",
     "SELECT DISTINCT ref FROM name n WHERE space = " PARKED_NAMES
     " AND NOT EXISTS (SELECT 1 FROM work WHERE ref = n.ref)" LIMIT},
    {"it is a parked reply, but is not listed under any key",
     "SELECT ref FROM work WHERE status = " PARKED " AND (flags & " REPLY ") <> 0 AND ref NOT IN "
     "(SELECT ref FROM name WHERE space = " PARKED_NAMES ")" LIMIT},
    {"it is a suspended reply, but can still be claimed",
     "SELECT DISTINCT n.ref FROM name n JOIN work w ON w.ref = n.ref WHERE space = " PARKED_NAMES
     " AND w.status = " SUSPENDED " AND (w.flags & " REPLY ") <> 0" LIMIT},
    {"the tally of its queue is wrong, and so are the counts that mbox-ls shows",
     "SELECT DISTINCT queue * " PER_QUEUE
     " FROM (SELECT queue, status, instance, n FROM tally UNION ALL "
     "SELECT queue, status, flags & " INSTANCE ", -n FROM work WHERE (ref & " MESSAGE_BITS
     ") < (SELECT floor FROM box)) AS t GROUP BY queue, status, instance HAVING sum(n) <> 0" LIMIT},
    {"it is unsettled, but its body has been purged",
     "SELECT ref FROM work w WHERE substitute = 0 AND status NOT IN " ENDED
     " AND EXISTS (" IS_STORED("(w.ref & " MESSAGE_BITS ")", "w.n") " AND c.place < 0)" LIMIT},
    {"it has undo records or saved values, but is no instance",
     "SELECT ref FROM (SELECT ref FROM undo UNION SELECT ref FROM stash) AS u "
     "WHERE NOT EXISTS (" IS_INSTANCE("u.ref") ")" LIMIT},
};

static void check_rule(struct journal *journal, const struct box_rule *rule, struct buffer *faults)
{
    int64_t refs[MOST_OF_A_KIND];
    size_t count = 0;

    for (struct db_rows *row =
             db_query(journal->db, rule->sql, INTEGER(REF_LAST_MESSAGE), INTEGER(WORK_INSTANCE),
                      INTEGER(WORK_REPLY), INTEGER(WORK_BLOCKED), INTEGER(WORK_PARKED),
                      INTEGER(WORK_MAILED), INTEGER(WORK_SUSPENDED), INTEGER(WORK_COMPLETED),
                      INTEGER(WORK_STATUSES), INTEGER(MAIL_REPLY), INTEGER(NAME_WAIT),
                      INTEGER(NAME_PARKED), INTEGER(QUEUE_SCRIPTS), INTEGER(ref_make(1, 0)),
                      INTEGER(WORK_COMPENSATED), INTEGER(WORK_TERMINATED), INTEGER(MOST_OF_A_KIND));
         row; row = db_next(row))
        refs[count++] = db_integer(row);
    for (size_t i = 0; i < count; i++) {
        label_add(journal, faults, refs[i], false);
        buffer_printf(faults, ": %s\n", rule->fault);
    }
}

/* What is wrong with the place of a chunk's bodies, or NULL. */
static const char *check_bodies(struct journal *journal, const struct chunk *chunk,
                                struct arena *arena)
{
    int64_t size = chunk_bodies(journal, chunk).size;

    if (chunk_is_purged(chunk))
        return NULL;
    if (!chunk->blob)
        return db_only(db_query(journal->db, "SELECT length(bodies) FROM chunk WHERE first = ?1",
                                INTEGER(chunk->first))) < size
                   ? "the bodies of its block of messages are cut short"
                   : NULL;
    return db_blob_check(journal->db, chunk->blob, chunk->place + size, arena);
}

/* Gives how many of a chunk's bodies have changed, up to `most`. */
static int check_contents(struct journal *journal, const struct chunk *chunk, int most,
                          struct buffer *faults, struct arena *arena)
{
    struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, true, arena);
    struct error error;
    int count = 0;

    for (int64_t i = 0; i < chunk->n && count < most; i++) {
        if (chunk_is_dropped(chunk, i) || body_check(&messages[i].body, &error) ||
            !chunk_has_body(journal, chunk->first))
            continue;
        buffer_printf(faults, "%" PRId64 ": %s\n", messages[i].id, error.text);
        count++;
    }
    return count;
}

static void check_saved_values(struct journal *journal, struct buffer *faults)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    int64_t ref = 0;

    for (int left = MOST_OF_A_KIND; left > 0 && (ref = stash_next_damaged(journal, ref));
         arena_reset(&arena)) {
        /*
         * A discarded instance is not reported: discarding is the cure for this fault, though the
         * damaged values stay until the instance is purged.
         */
        if (work_find(journal, ref, &work, &arena) && work.status == WORK_TERMINATED)
            continue;
        left--;
        label_add(journal, faults, ref, true);
        buffer_add_text(faults, ": one of its variables has changed since it was stored\n");
    }
}

static void check_chunks(struct journal *journal, struct buffer *faults)
{
    struct chunk chunk = {.first = 1};
    SCOPED_ARENA arena = {0};

    for (int left = MOST_OF_A_KIND;
         left > 0 && chunk_find(journal, chunk.first + chunk.n, &chunk, &arena);
         arena_reset(&arena)) {
        bool sized = chunk.n > 0 && chunk.n <= CHUNK_MOST_MESSAGES;
        const char *fault = sized ? check_bodies(journal, &chunk, &arena)
                                  : "its block has an impossible number of messages";
        /* A purge may have removed the bodies since the chunk was read, which is no fault. */
        if (fault && sized && !chunk_has_body(journal, chunk.first))
            fault = NULL;
        if (fault)
            buffer_printf(faults, "%" PRId64 ": %s\n", chunk.first, fault);
        else
            left -= check_contents(journal, &chunk, left, faults, &arena);
        left = sized ? left - (fault != NULL) : 0;
    }
}

void journal_verify(struct journal *journal, struct buffer *faults)
{
    db_verify(journal->db, faults);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        check_rule(journal, &rules[i], faults);
    check_chunks(journal, faults);
    check_saved_values(journal, faults);
}
