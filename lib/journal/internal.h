/* What the journal's own files share. */
#pragma once

#include "db/db.h"
#include "journal/chunk.h"
#include "journal/mail.h"
#include "journal/name.h"
#include "journal/work.h"

/*
 * tally.c keeps the table `tally` equal to the table `work`. Whatever adds, changes or removes a
 * row of work must tell tally.c, which sums the differences in memory and stores them as the
 * transaction commits.
 *
 * Only work whose message is below box.floor is tallied, and the floor follows the newest id in
 * strides. So most puts, and work that is done as it arrives, store no tally at all; a listing
 * counts the few rows above the floor itself.
 */

/* What the tally knows of a row. */
struct counted {
    int64_t n; /* 0 if it is not tallied */
    enum work_status status;
    bool instance;
    bool timed; /* it has a `due` */
};

/* Part of the journal. Zero it. */
struct counts {
    int64_t transaction; /* the number of the current transaction */
    bool writing;
    int64_t floor;      /* it only rises, so an old reading is a lower bound */
    int64_t floor_read; /* the transaction in which `floor` was read */
    int64_t next_id;    /* after the chunks that this transaction has stored, or 0 */
    struct count_memo *memos;
    struct count_change *changes;
    size_t change_count;
};

void count_begin(struct journal *journal);
void count_store(struct journal *journal); /* just before the commit */
void count_end(struct journal *journal, bool committed);

int64_t count_floor(struct journal *journal);

/* Raises the floor to the id that the next message will get. */
void count_raise_floor(struct journal *journal, int64_t next_id);

struct counted count_of(const struct work *work);

/* Notes a row that was read, which spares count_out a query. */
void count_remember(struct journal *journal, const struct work *work);

/* count_remember for many rows, which it reads at once. */
void count_foresee(struct journal *journal, const int64_t *refs, size_t count);

/* The first takes a row out of the tally before it changes, and the second puts it in after. */
struct counted count_out(struct journal *journal, int64_t ref);
void count_in(struct journal *journal, int64_t ref, struct counted row);

/*
 * When work leaves a key's line, line.c does not unblock the next work at once. It waits until the
 * change could be seen, so that it can look at many lines together. So whatever reads the status of
 * work must call lines_advance first, and a commit does too.
 */

/* The work that has left its line since the last lines_advance. Part of the journal. Zero it. */
struct leavers {
    struct leaver *items; /* all of one queue */
    size_t count;
    struct arena arena;
};

void lines_advance(struct journal *journal);
void lines_forget(struct journal *journal); /* as a transaction is rolled back */

/* db_query, for a statement that reads the table `work`. */
#define work_query(journal, ...) (lines_advance(journal), db_query((journal)->db, __VA_ARGS__))

#define SELECT_WORK                                                                                \
    "SELECT ref, n, status, due, since, owner, flags, attempts, tries, outage_tries, "             \
    "outage_since, max_in_flight, epoch, substitute, waiter, version, undone, key, reason, "       \
    "stderr, state, layout, cause, arrived, reply_keys, priority FROM work "

/* Reads a row that SELECT_WORK has given. */
bool work_read_row(struct journal *journal, struct db_rows *row, struct work *work,
                   struct arena *arena);

/* work_rank as an SQL expression over a row of work. */
#define WORK_RANK "-2 * priority - (flags & 1)"
_Static_assert(WORK_INSTANCE == 1, "WORK_RANK must name the flag of an instance");

/*
 * Gives each new work its first status: ready, waiting, or blocked in its key's line. It also sorts
 * the works by ref.
 */
void lines_admit(struct journal *journal, struct work *works, size_t count);

/* work_insert, for work that has had no attempt. */
void work_insert_untried(struct journal *journal, const struct work *works, size_t count);

/* mailbox.c keeps what mail_foresee has read, until the transaction ends and it is forgotten. */
void mailboxes_forget(struct journal *journal);
void mailbox_note_change(struct journal *journal, int64_t ref); /* call it when some work changes */

/* These remove one item of mail, or all of an instance's, and leave the replies' work as it is. */
void mailbox_delete(struct journal *journal, const struct mail *mail);
void mailbox_empty(struct journal *journal, int64_t instance);

/* work_find, for a reply that is in some mail. */
bool mailbox_find_reply(struct journal *journal, int64_t ref, struct work *work,
                        struct arena *arena);

/*
 * What log_earliest_start remembers about the refs of one chunk and queue, from `first` and before
 * `end`. `last` is the highest of them at which an entry of the trail begins, or else `first`.
 */
struct trail_end {
    int64_t transaction; /* the one in which this is valid */
    int64_t first, end;
    int64_t last;
};

struct journal {
    struct db *db;
    const struct db_folder *folder;
    struct buffer box_option; /* see journal_box_option */
    struct counts counts;
    struct leavers leavers;
    struct mailboxes *mailboxes;
    struct foresight *foresight; /* the innermost, or NULL */
    struct kept_chunks *kept;    /* the cache of chunk.c */
    int64_t time;
    int64_t log_seq;
    struct trail_end trail_end;
    int64_t owner;           /* 0 until owner_id is first called */
    int64_t lost_owner;      /* this process's owner id, until its connection ended */
    bool has_dropped_secret; /* if so, journal_close empties the log of earlier commits */
    int token;
    bool *slots; /* which places in the token hold an attempt */
    size_t slot_count;
};

/* Makes the journal fail, since a stored number is not one of journal/format.h. */
void stored_refuse(struct journal *journal, const char *what, int64_t number);

/*
 * These read a row's next column. The journal fails unless the number is below `count`, for the
 * first, or equals `layout`, for the second.
 */
int stored_enum(struct journal *journal, struct db_rows *row, const char *what, int count);
bool stored_layout(struct journal *journal, struct db_rows *row, const char *what,
                   enum record_layout layout);

/* Reads the columns of a name from `ref` on. The caller has set name->space. */
bool name_read(struct journal *journal, struct db_rows *row, struct name *name,
               struct arena *arena);

/* Reads a row's packed events and their layout. They are valid until the row changes. */
struct span stored_events(struct journal *journal, struct db_rows *row);

/* Refuses packed options unless they are whole, and all their ids are below `end`. */
bool stored_options(struct journal *journal, struct span packed, int end);

/*
 * In a transaction: migrate_box brings the tables and rows of format 1 up to date. migrate_rows
 * converts only the rows, for a backup that has just been loaded.
 */
void migrate_box(struct db *db);
void migrate_rows(struct journal *journal);

/* Copies a message's put key from where format 1 had it. */
void put_key_migrate(struct journal *journal, const struct message *message);

/* How many columns a table had in format 1. Today's table begins with those. */
size_t migrate_column_count(const char *table);

/*
 * Removes a blob, unless a commit has kept it. False if the journal has failed, so nobody can tell.
 */
bool blob_remove_unless_kept(struct journal *journal, int64_t blob);

/*
 * The box keeps a blob on behalf of one chunk, its keeper. blob_keeper gives that chunk's first id,
 * or 0. blob_give_up deletes the record that the chunk `first` keeps the blob.
 */
int64_t blob_keeper(struct journal *journal, int64_t blob);
void blob_give_up(struct journal *journal, int64_t blob, int64_t first);

/* In a transaction: whether a process is copying the box, so that no blob may go or change. */
bool blobs_are_held(struct journal *journal, struct arena *arena);

/* Whether an unused blob that nobody owns is still there. */
bool blobs_await_removal(struct journal *journal);

/* lookup_forget empties chunk.c's cache of chunks. lookup_age only marks those chunks as old. */
void lookup_forget(struct journal *journal);
void lookup_age(struct journal *journal);

/* The chunk of a message that has running work, or NULL. It is valid until another is looked up. */
const struct chunk *chunk_in_use(struct journal *journal, int64_t id);

/* messages_find, for the messages of some work. */
struct message *messages_of_work(struct journal *journal, const struct work *work, bool load,
                                 struct arena *arena);

/*
 * expiry.c. These take the expiry from work whose messages a person has asked for again. The first
 * is for one message that is about to be stored, and the second for a row that has just been.
 */
void expiry_review(struct journal *journal, struct work *work);
void expiry_review_stored(struct journal *journal, const struct work *work);

void owner_resign(struct journal *journal);
void routes_next_generation(struct journal *journal);

/*
 * PostgreSQL cannot index a long key. So in either database a long key is stored in the short form
 * that key_shorten gives.
 */
struct short_key {
    char bytes[2048];
};

struct span key_shorten(struct span key, struct short_key *room);

/*
 * These give a key as it is stored, shortened if it is long. key_indexed keeps the short form in an
 * arena. With INDEXED it lasts until the end of the enclosing block.
 */
struct span key_indexed(struct span key, struct arena *arena);
#define INDEXED(key)                                                                               \
    BYTES((key).size > sizeof(struct short_key) ? key_shorten(key, &(struct short_key){""}) : (key))
