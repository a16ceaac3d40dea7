#include "journal/internal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/options.h"
#include "db/url.h"
#include "schema.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const sqlite[] = {SQLITE_JOURNAL}, *const postgres[] = {POSTGRES_JOURNAL};
static const struct db_schema schema = {BOX_FORMAT, sqlite, postgres, migrate_box};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

const char *journal_locate(const char *box, struct arena *arena, struct error *error)
{
    if (!box)
        box = variable("SAGABOX");
    if (!box && variable("XDG_STATE_HOME"))
        box = arena_printf(arena, "%s/sagabox", variable("XDG_STATE_HOME"));
    if (!box && variable("HOME"))
        box = arena_printf(arena, "%s/.local/state/sagabox", variable("HOME"));
    if (!box || !*box) {
        error_fill(error, STATUS_USAGE, "no box is named; give -b DIR or set SAGABOX");
        return NULL;
    }
    if (url_is_postgres(box))
        return box;
    if (strstr(box, "://")) {
        error_fill(error, STATUS_USAGE, "the box must be a directory or a postgres:// URL");
        return NULL;
    }
    return file_absolute(NULL, box, arena);
}

struct journal *journal_open(const char *box, enum journal_access access, struct error *error)
{
    struct arena arena = {0};
    const char *path = journal_locate(box, &arena, error);
    struct db_access may = {access == JOURNAL_CREATE || access == JOURNAL_SHARE,
                            access != JOURNAL_EXISTING, access == JOURNAL_UPGRADE,
                            access == JOURNAL_SHARE};
    struct db *db = path ? db_open(path, &schema, may, error) : NULL;

    arena_release(&arena);
    if (!db)
        return NULL;
    struct journal *journal = memory_new(sizeof *journal);
    journal->db = db;
    journal->folder = db_folder(db);
    journal->time = clock_now();
    journal->token = -1;
    /* A tool that runs under another has its $SAGABOX from that tool, and not from the shell. */
    if (box || variable("SAGABOX_RUNNER")) {
        buffer_add_text(&journal->box_option, " -b ");
        buffer_add_shell_word(&journal->box_option, span_of(journal_box(journal)));
    }
    /* An upgrade that was killed may have left its commit in doubt. */
    if (access == JOURNAL_UPGRADE)
        db_settle(db);
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    if (journal->has_dropped_secret && !db_has_failed(journal->db))
        db_empty_log(journal->db);
    /*
     * Resign before the database is closed, so that those whom the closing wakes find the owner
     * gone.
     */
    owner_resign(journal);
    lines_forget(journal);
    mailboxes_forget(journal);
    count_end(journal, false);
    lookup_forget(journal);
    db_close(journal->db);
    buffer_release(&journal->box_option);
    free(journal);
}

void journal_foresee(struct journal *journal, void (*reads)(void *context), void *context)
{
    db_foresee(journal->db, reads, context);
}

void journal_work_alone(struct journal *journal)
{
    db_work_alone(journal->db);
}

int journal_listen_for_knocks(struct journal *journal)
{
    return db_listen_for_knocks(journal->db);
}

void journal_serve(const char *box, int lifeline)
{
    db_serve(box, &schema, lifeline);
}

bool journal_exists(const struct journal *journal)
{
    return db_exists(journal->db);
}

const char *journal_box(const struct journal *journal)
{
    return db_name(journal->db);
}

const char *journal_box_option(struct journal *journal)
{
    return journal->box_option.size > 0 ? buffer_text(&journal->box_option) : "";
}

const char *journal_address(const struct journal *journal)
{
    return db_address(journal->db);
}

const char *journal_conceal(const struct journal *journal, const char *word, struct arena *arena)
{
    const char *address = word ? strstr(word, journal_address(journal)) : NULL;

    if (!address || strcmp(address, journal_address(journal)) != 0)
        return word;
    return arena_printf(arena, "%.*s%s", (int)(address - word), word, journal_box(journal));
}

const char *journal_scratch(const struct journal *journal)
{
    return journal->folder->path;
}

bool journal_check_trust(struct journal *journal, struct error *error)
{
    return db_check_trust(journal->db, error);
}

bool journal_check_room(struct journal *journal, int64_t size, struct error *error)
{
    return folder_check_room(journal->folder, size, error);
}

bool journal_check_room_to_drain(struct journal *journal, int64_t size, struct error *error)
{
    return folder_check_room_to_drain(journal->folder, size, error);
}

bool journal_owns_file(struct journal *journal, const char *path)
{
    return folder_owns_file(journal->folder, path);
}

void journal_begin(struct journal *journal)
{
    db_begin(journal->db);
    count_begin(journal);
    lookup_age(journal);
    journal->time = clock_now();
}

bool journal_commit(struct journal *journal, struct error *error)
{
    lines_advance(journal);
    mailboxes_forget(journal);
    count_store(journal);
    bool committed = db_commit(journal->db, error);
    count_end(journal, committed);
    (committed ? lookup_age : lookup_forget)(journal);
    return committed;
}

void journal_rollback(struct journal *journal)
{
    db_rollback(journal->db);
    lines_forget(journal);
    mailboxes_forget(journal);
    count_end(journal, false);
    lookup_forget(journal);
}

int64_t journal_time(const struct journal *journal)
{
    return journal->time;
}

void journal_begin_reading(struct journal *journal)
{
    db_begin_reading(journal->db);
    lookup_forget(journal);
}

void journal_end_reading(struct journal *journal)
{
    db_end_reading(journal->db);
}

void journal_catch_up(struct journal *journal)
{
    if (!db_is_shared(journal->db))
        return;
    db_begin(journal->db);
    db_rollback(journal->db);
}

bool journal_check(struct journal *journal, struct error *error)
{
    return db_check(journal->db, error);
}

void journal_fail(struct journal *journal, const struct error *error)
{
    db_fail(journal->db, error);
}

void journal_damaged(struct journal *journal, const char *what)
{
    struct error error;

    error_fill(&error, STATUS_IO, "box %s: %s is damaged; mbox-ctl%s verify says more",
               journal_box(journal), what, journal_box_option(journal));
    journal_fail(journal, &error);
}

int journal_watch(struct journal *journal, struct error *error)
{
    return db_watch(journal->db, error);
}

bool journal_hush(struct journal *journal, struct error *error)
{
    return db_hush(journal->db, error);
}

int journal_lifeline(struct journal *journal)
{
    return db_lifeline(journal->db);
}

bool journal_probe(struct journal *journal, struct error *error)
{
    db_probe(journal->db);
    return journal_check(journal, error);
}

bool journal_resign_if_lost(struct journal *journal)
{
    if (!db_is_lost(journal->db))
        return false;
    journal->lost_owner = journal->owner;
    owner_resign(journal);
    return true;
}

/*
 * The owner that lost its connection was not killed. So its token is removed from the server, and
 * its work is not charged with a failure.
 */
bool journal_reconnect(struct journal *journal, struct error *error)
{
    return db_reconnect(journal->db, journal->lost_owner, error);
}

#define SAME(name) ((int)FORMAT_##name == (int)BODY_##name)
_Static_assert(SAME(BINARY) && SAME(TEXT) && SAME(JSON) && SAME(XML), "formats are stored as is");

void stored_refuse(struct journal *journal, const char *what, int64_t number)
{
    struct error error;

    error_fill(&error, STATUS_IO,
               "box %s: %s is %" PRId64 ", which this sagabox does not know; the box is damaged, "
               "or a newer sagabox wrote it",
               journal_box(journal), what, number);
    journal_fail(journal, &error);
}

int stored_enum(struct journal *journal, struct db_rows *row, const char *what, int count)
{
    int64_t number = db_integer(row);

    if (number >= 0 && number < count)
        return (int)number;
    stored_refuse(journal, what, number);
    return 0;
}

bool stored_layout(struct journal *journal, struct db_rows *row, const char *what,
                   enum record_layout layout)
{
    int64_t number = db_integer(row);
    char subject[64];

    if (number == layout)
        return true;
    snprintf(subject, sizeof subject, "the layout of %s", what);
    stored_refuse(journal, subject, number);
    return false;
}

bool stored_options(struct journal *journal, struct span packed, int end)
{
    struct error error;

    if (options_are_known(packed, end))
        return true;
    error_fill(&error, STATUS_IO,
               "box %s: has a stored option that this sagabox does not know; the box is damaged, "
               "or a newer sagabox wrote it",
               journal_box(journal));
    journal_fail(journal, &error);
    return false;
}
