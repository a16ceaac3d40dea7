/*
 * The migration from format 1, and all that is known of that format. schemas/migrations/1.sql
 * changes the tables, and then each of `steps` rewrites one kind of row. A backup's rows go through
 * the same steps. It is all one transaction, so a step needs no care about being cut short; but it
 * must hold only a page of rows in memory.
 */
#include "base/mount.h"
#include "base/pack.h"
#include "journal/chunk.h"
#include "journal/dump.h"
#include "journal/internal.h"
#include "journal/term.h"
#include "journal/undo.h"
#include "schema.h"

enum { PAGE = 64 };

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* How format 1 spelled the options, in the order of their ids from `first`. */
struct spellings {
    int first;
    const char *const *names;
};

static const struct spellings setting_spellings = {
    SETTING_TYPE,
    NAMES("type", "where", "tap", "order-by", "ordered", "retry", "retry-delay", "retry-for",
          "timeout", "once", "to", "backup", "map", "overwrite", "envelopes", "rate", "sql",
          "header", "batch", "member", "to-directory", "backup-directory")};

static const struct spellings reading_spellings = {
    READING_TYPE,
    NAMES("type", "prop", "key", "format", "port", "delay", "unpack", "member", "through",
          "encoding", "split", "separator", "header-line", "decimal-comma", "envelopes", "xsd",
          "require", "promote", "type-from", "key-from", "map", "strict", "origin-path",
          "origin-member", "origin-directory", "origin-record")};

size_t migrate_column_count(const char *table)
{
    static const struct {
        const char *table;
        size_t count;
    } counts[] = {{"box", 2},    {"queue", 10}, {"route", 7}, {"flow", 4},
                  {"chunk", 12}, {"work", 22},  {"tally", 4}, {"name", 6},
                  {"mail", 6},   {"undo", 6},   {"stash", 3}, {"log", 4}};

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (strcmp(table, counts[i].table) == 0)
            return counts[i].count;
    return 0;
}

/* The path of a destination that makes files, or else NULL. */
static const char *path_of_files(struct span destination, struct arena *arena)
{
    return span_take(&destination, SPAN("file:")) || span_take(&destination, SPAN("archive:"))
               ? arena_text(arena, destination)
               : NULL;
}

/*
 * In format 1, a destination that makes files had "/" as its directory. That setting now holds the
 * mount point of the destination's file system.
 */
static struct span add_mount_point(struct span name, struct span value, const char *paths[2],
                                   struct arena *arena)
{
    const char **path = &paths[span_starts(name, SPAN("backup"))];

    if (span_is(name, "to") || span_is(name, "backup"))
        *path = path_of_files(value, arena);
    else if (*path && (span_is(name, "to-directory") || span_is(name, "backup-directory")))
        return span_of(mount_point_of(*path, arena));
    return value;
}

/*
 * In format 1 each packed option began with its name, which this replaces by its id. An option with
 * an empty name set nothing.
 */
static struct span respell(struct journal *journal, const struct spellings *spellings,
                           struct span packed, struct arena *arena)
{
    struct unpacker from = {.rest = packed};
    SCOPED_BUFFER to = {0};
    const char *paths[2] = {0};

    while (from.rest.size > 0) {
        struct span name = unpack_span(&from);
        int i = 0;
        while (spellings->names[i] && !span_is(name, spellings->names[i]))
            i++;
        pack_number(&to, name.size > 0 ? spellings->first + i : SETTING_NONE);
        pack_number(&to, unpack_number(&from));
        size_t count = unpack_upto(&from, from.rest.size);
        /* In format 1, decimal-comma was a flag that applied to every column. It becomes "*". */
        bool every_column = span_is(name, "decimal-comma");
        pack_number(&to, (int64_t)count + every_column);
        if (every_column)
            pack_span(&to, SPAN("*"));
        for (; count > 0; count--)
            pack_span(&to, add_mount_point(name, unpack_span(&from), paths, arena));
        if (from.damaged || (name.size > 0 && !spellings->names[i]))
            journal_damaged(journal, "a stored option of format 1");
    }
    packed = arena_copy(arena, buffer_span(&to));
    return packed;
}

struct span migrate_reading(struct journal *journal, struct span packed, struct arena *arena)
{
    return respell(journal, &reading_spellings, packed, arena);
}

static void rewrite_queues(struct journal *journal, struct arena *arena)
{
    int64_t id = 0;

    for (struct db_rows *row;
         (row = db_query(journal->db,
                         "SELECT id, declared, bound FROM queue WHERE id > ?1 ORDER BY id LIMIT 1",
                         INTEGER(id)));
         arena_reset(arena)) {
        id = db_integer(row);
        struct span declared = respell(journal, &setting_spellings, db_span(row), arena);
        struct span bound = respell(journal, &setting_spellings, db_span(row), arena);
        db_done(row);
        db_update(journal->db, "queue", "declared = ?2, bound = ?3, layout = ?4", "id = ?1",
                  INTEGER(id), BYTES(declared), BYTES(bound), INTEGER(LAYOUT_OPTIONS));
    }
}

static void rewrite_port_lines(struct journal *journal, struct arena *arena)
{
    for (struct db_rows *row;
         (row = db_query(journal->db,
                         "SELECT key, ref, data FROM name WHERE space = ?1 AND layout = 1 LIMIT 1",
                         INTEGER(NAME_PORT_LINE)));
         arena_reset(arena)) {
        struct span key = db_copy(row, arena);
        int64_t ref = db_integer(row);
        struct span data = respell(journal, &setting_spellings, db_span(row), arena);
        db_done(row);
        db_update(journal->db, "name", "data = ?4, layout = ?5",
                  "space = ?1 AND key = ?2 AND ref = ?3", INTEGER(NAME_PORT_LINE), BYTES(key),
                  INTEGER(ref), BYTES(data), INTEGER(LAYOUT_OPTIONS));
    }
}

/*
 * In format 1, a reply in a flow's queue had its keys in `state`, and its time of arrival in
 * `late`, the column that is now `outage_since`.
 */
static void rewrite_replies(struct journal *journal, struct arena *arena)
{
    (void)arena;
    db_send(journal->db,
            "UPDATE work SET reply_keys = state, state = NULL, arrived = outage_since, "
            "outage_since = 0 WHERE queue IN (SELECT id FROM queue WHERE kind = ?1) AND "
            "(flags & ?2) = 0 AND state IS NOT NULL",
            INTEGER(QUEUE_FLOW), INTEGER(WORK_INSTANCE));
}

static bool ends_with(struct span text, struct span end)
{
    return text.size >= end.size && span_equal(span_after(text, text.size - end.size), end);
}

/*
 * Format 1 had no cause, so this works one out from the reason. An instance's reason may quote a
 * step's stderr, so it is matched only against the phrases that sagabox itself wrote.
 */
static enum cause cause_in_words(const struct work *work)
{
    struct span reason = work->reason;

    if (reason.size == 0)
        return CAUSE_NONE;
    if (!(work->flags & WORK_INSTANCE))
        return span_starts(reason, SPAN("bad message"))   ? CAUSE_BAD_MESSAGE
               : span_starts(reason, SPAN("unavailable")) ? CAUSE_UNAVAILABLE
               : span_starts(reason, SPAN("in doubt"))    ? CAUSE_IN_DOUBT
                                                          : CAUSE_OTHER;
    bool doubt = work->status == WORK_SUSPENDED && !span_starts(reason, SPAN("failed: ")) &&
                 memmem(reason.data, reason.size, ": in doubt: ", strlen(": in doubt: ")) &&
                 (span_starts(reason, SPAN("delivery to ")) ||
                  ends_with(reason, SPAN(", and --once forbids another attempt")) ||
                  ends_with(reason, SPAN(", and --once forbids another")) ||
                  ends_with(reason, SPAN("; resuming it asks the database again")));
    return doubt ? CAUSE_IN_DOUBT : CAUSE_OTHER;
}

/* Gives each reason its cause, and each refused input the ids of its options. */
static void rewrite_reasons(struct journal *journal, struct arena *arena)
{
    struct work works[PAGE];
    int64_t after = 0;

    for (size_t count = PAGE; count == PAGE; arena_reset(arena)) {
        count = 0;
        for (struct db_rows *row = db_query(
                 journal->db,
                 "SELECT ref, status, flags, reason, CASE WHEN queue = ?2 THEN state END FROM work "
                 "WHERE ref > ?1 AND (reason IS NOT NULL OR queue = ?2) ORDER BY ref LIMIT ?3",
                 INTEGER(after), INTEGER(QUEUE_REFUSED), INTEGER(PAGE));
             row; row = db_next(row)) {
            struct work *work = &works[count++];
            after = work->ref = db_integer(row);
            work->status = (enum work_status)stored_enum(journal, row, "the status of some work",
                                                         WORK_STATUSES);
            work->flags = (unsigned)db_integer(row);
            work->reason = db_span(row);
            work->cause = cause_in_words(work);
            work->reading = migrate_reading(journal, db_span(row), arena);
        }
        for (const struct work *work = works; work < works + count; work++) {
            db_update_fenced(journal->db, "work", "cause = ?2", "ref = ?1", INTEGER(work->ref),
                             INTEGER(work->cause));
            if (ref_queue(work->ref) == QUEUE_REFUSED)
                db_update_fenced(journal->db, "work", "state = ?2, layout = ?3", "ref = ?1",
                                 INTEGER(work->ref), BYTES(work->reading), INTEGER(LAYOUT_OPTIONS));
        }
    }
}

/* A body that cannot be read gets the checksum 0, so that no other bytes pass for it later. */
static void add_body_checksums(struct journal *journal, struct arena *arena)
{
    SCOPED_BUFFER checksums = {0};
    struct error error;

    for (struct chunk chunk = {0}; chunk_find(journal, chunk.first + chunk.n, &chunk, arena);
         arena_reset(arena)) {
        if (chunk_is_purged(&chunk))
            continue;
        const struct message *messages = chunk_messages(journal, &chunk, 0, chunk.n, true, arena);
        checksums.size = 0;
        for (int64_t i = 0; i < chunk.n; i++) {
            uint32_t checksum;
            bool read = body_checksum(&messages[i].body, &checksum, &error);
            if (!read && error.status != STATUS_ATTENTION)
                journal_fail(journal, &error);
            chunk_pack_checksum(&checksums, read ? checksum : 0);
        }
        db_update_fenced(journal->db, "chunk", "checksums = ?2", "first = ?1", INTEGER(chunk.first),
                         BYTES(buffer_span(&checksums)));
    }
}

/* In format 1, put keys were in the table `name`, by type and then key. */
static void move_put_keys(struct journal *journal, struct arena *arena)
{
    for (struct chunk chunk = {0}; chunk_find(journal, chunk.first + chunk.n, &chunk, arena);
         arena_reset(arena)) {
        const struct message *messages = chunk_messages(journal, &chunk, 0, chunk.n, false, arena);
        for (int64_t i = 0; i < chunk.n; i++)
            if (messages[i].key.size > 0)
                put_key_migrate(journal, &messages[i]);
    }
    db_delete(journal->db, "name", "space = ?1", INTEGER(NAME_PUT_KEY));
}

static void index_terms(struct journal *journal, struct arena *arena)
{
    for (struct chunk chunk = {0}; chunk_find(journal, chunk.first + chunk.n, &chunk, arena);
         arena_reset(arena))
        term_index(journal, &chunk, true);
}

/* In format 1, each stashed value was one row, whose seq was its number. */
static void rewrite_stash(struct journal *journal, struct arena *arena)
{
    struct stash_piece piece = {0};
    int64_t ref = 0;

    for (struct db_rows *row; (row = db_query(journal->db,
                                              "SELECT ref, seq, data FROM stash WHERE (ref, seq) > "
                                              "(?1, ?2) AND seq < ?3 ORDER BY ref, seq LIMIT 1",
                                              INTEGER(ref), INTEGER(piece.number),
                                              INTEGER(INT64_C(1) << STASH_OFFSET_BITS)));
         arena_reset(arena)) {
        ref = db_integer(row);
        piece.number = db_integer(row);
        piece.bytes = db_copy(row, arena);
        db_done(row);
        db_delete(journal->db, "stash", "ref = ?1 AND seq = ?2", INTEGER(ref),
                  INTEGER(piece.number));
        stash_put(journal, ref, &piece);
    }
}

/*
 * Expressions now fault in some cases where they did not in format 1. Older instances are marked,
 * so that such a fault does not undo what they have already done.
 */
static void mark_instances(struct journal *journal, struct arena *arena)
{
    (void)arena;
    db_send(journal->db,
            "UPDATE work SET flags = flags | ?3 WHERE queue IN (SELECT id FROM queue WHERE kind = "
            "?1) AND (flags & ?2) <> 0",
            INTEGER(QUEUE_FLOW), INTEGER(WORK_INSTANCE), INTEGER(WORK_UPGRADED));
}

static void rank_instances(struct journal *journal, struct arena *arena)
{
    const struct work instance = {.flags = WORK_INSTANCE};

    (void)arena;
    db_send(journal->db, "UPDATE work SET due = ?3 WHERE status = ?1 AND (flags & ?2) <> 0",
            INTEGER(WORK_READY), INTEGER(WORK_INSTANCE), INTEGER(work_rank(&instance)));
}

void migrate_rows(struct journal *journal)
{
    static void (*const steps[])(struct journal *, struct arena *) = {
        rewrite_queues,     rewrite_port_lines, rewrite_replies, rewrite_reasons, mark_instances,
        add_body_checksums, rewrite_stash,      index_terms,     rank_instances,  move_put_keys,
    };
    SCOPED_ARENA arena = {0};

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i](journal, &arena);
}

void migrate_box(struct db *db)
{
    static const char *const sqlite[] = {SQLITE_1}, *const postgres[] = {POSTGRES_1};

    for (const char *const *sql = db_is_shared(db) ? postgres : sqlite; *sql; sql++)
        db_send(db, *sql, NO_ARGUMENTS);
    migrate_rows(&(struct journal){.db = db});
}
