#include "journal/internal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <stdlib.h>

static const char *const statements[] = {
#include "sqlite.inc"
    NULL,
};

static const struct db_schema schema = {.version = 1, .statements = statements};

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
    if (strstr(box, "://")) {
        error_fill(error, STATUS_USAGE, "the box is a URL, and must be a directory");
        return NULL;
    }
    return file_absolute(NULL, box, arena);
}

struct journal *journal_open(const char *box, enum journal_access access, struct error *error)
{
    struct arena arena = {0};
    const char *path = journal_locate(box, &arena, error);
    struct db *db = path ? db_open(path, &schema, access == JOURNAL_CREATE, error) : NULL;

    arena_release(&arena);
    if (!db)
        return NULL;
    struct journal *journal = memory_new(sizeof *journal);
    journal->db = db;
    journal->folder = journal->blobs.folder = db_folder(db);
    journal->time = clock_now();
    journal->token = -1;
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    /* First, so that those whom the closing wakes find the owner gone. */
    owner_resign(journal);
    blobs_release(&journal->blobs);
    db_close(journal->db);
    free(journal);
}

const char *journal_box(const struct journal *journal)
{
    return journal->folder->path;
}

bool journal_check_trust(struct journal *journal, struct error *error)
{
    return folder_check_trust(journal->folder, error);
}

bool journal_check_room(struct journal *journal, int64_t size, struct error *error)
{
    return folder_check_room(journal->folder, size, error);
}

bool journal_owns_file(struct journal *journal, const char *path)
{
    return folder_owns_file(journal->folder, path);
}

void journal_begin(struct journal *journal)
{
    db_begin(journal->db);
    journal->time = clock_now();
}

bool journal_commit(struct journal *journal, struct error *error)
{
    return db_commit(journal->db, error);
}

void journal_rollback(struct journal *journal)
{
    db_rollback(journal->db);
}

int64_t journal_time(const struct journal *journal)
{
    return journal->time;
}

void journal_begin_reading(struct journal *journal)
{
    db_begin_reading(journal->db);
}

void journal_end_reading(struct journal *journal)
{
    db_end_reading(journal->db);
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

    error_fill(&error, STATUS_IO, "box %s: %s is damaged; mbox-ctl verify says more",
               journal_box(journal), what);
    journal_fail(journal, &error);
}

int journal_watch(struct journal *journal, struct error *error)
{
    return db_watch(journal->db, error);
}
