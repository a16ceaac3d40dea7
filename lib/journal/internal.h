/* What the journal's own files share. */
#pragma once

#include "db/blob.h"
#include "db/db.h"
#include "db/server.h"
#include "journal/count.h"

struct journal {
    struct db *db;
    const struct db_folder *folder;
    struct blobs blobs;
    struct counts counts;
    struct kept_chunks *kept; /* by lookup.c */
    int64_t time;
    int64_t log_seq;
    int64_t owner; /* 0 until owner_id is first called */
    int token;
    bool *slots; /* which places in the token hold an attempt */
    size_t slot_count;
};

/* Makes the journal fail, since a stored number is not one of journal/format.h. */
void stored_refuse(struct journal *journal, const char *what, int64_t number);

/* These read a row's next column, and refuse it unless it is below `count`, or is `layout`. */
int stored_enum(struct journal *journal, struct db_rows *row, const char *what, int count);
bool stored_layout(struct journal *journal, struct db_rows *row, const char *what,
                   enum record_layout layout);

/* Reads a row's packed events and their layout. They are valid until the row changes. */
struct span stored_events(struct journal *journal, struct db_rows *row);

/* Refuses packed options unless they are whole, and all their ids are below `end`. */
bool stored_options(struct journal *journal, struct span packed, int end);

/* In a transaction: brings the tables and rows of format 1 up to date; or just rows, once loaded.
 */
void migrate_box(struct db *db);
void migrate_rows(struct journal *journal);

/* How many columns a table had in format 1. Today's table begins with those. */
size_t migrate_column_count(const char *table);

/* Removes a blob that no commit has kept. False if that cannot be told. */
bool blob_remove_unless_kept(struct journal *journal, int64_t blob);

/* The chunk in whose name a blob is kept, and the end of that. */
int64_t blob_keeper(struct journal *journal, int64_t blob);
void blob_give_up(struct journal *journal, int64_t blob, int64_t first);

void lookup_forget(struct journal *journal);
void owner_resign(struct journal *journal);
void routes_next_generation(struct journal *journal);

/* PostgreSQL cannot index a long key. So one is stored, in either database, as this gives it. */
struct short_key {
    char bytes[2048];
};

struct span key_shorten(struct span key, struct short_key *room);
#define INDEXED(key)                                                                               \
    BYTES((key).size > sizeof(struct short_key) ? key_shorten(key, &(struct short_key){""}) : (key))
