/*
 * What the files of the SQLite side share: above all the write lock, and the care of the WAL.
 *
 * SQLite up to 3.51.2 can lose acknowledged commits if one restarts the WAL while another process
 * begins a checkpoint. So every write and every checkpoint happens under one flock, and SQLite is
 * never left to checkpoint by itself, neither after a commit nor on closing.
 *
 * A commit that is written but not synced, because its process was killed or the sync failed, is
 * left in doubt: the next process to open the box alone takes it from the WAL, though a power cut
 * would still lose it; and those that have the box open do not see it, though it may appear once
 * they have gone. So the lock file is made a byte longer during a commit. A process that finds it
 * longer first makes that commit either durable or void, before it acts on anything that it reads
 * from the box.
 */
#pragma once

#include "base/stall.h"
#include "db/driver.h"
#include "db/sqlite/library.h"

/* The name of the VFS to open the journal with. Then call wal_adopt, before anything is read. */
const char *vfs_name(void);
void wal_adopt(struct db *db);

/* Call these around a COMMIT, so that its frames are written together. The COMMIT must sync. */
void vfs_begin_commit(void);
void vfs_end_commit(void);

/* For wal_lock: waits for the flock as base/stall.h describes. False if the database has failed. */
bool sqlite_take_lock(struct db *db);

/* After each tick of a wait for the lock's holder. False, with the database failed, to give up. */
bool sqlite_keep_waiting(struct db *db, struct stall *stall);

/* Waits for the flock for a tick at most. It fails with EINTR if another process still has it. */
bool sqlite_lock_within_tick(int fd);

/* Takes the flock if that is possible within a tick, so that the next wal_lock need not wait. */
bool wal_await_lock(struct db *db);

bool wal_lock(struct db *db);
void wal_unlock(struct db *db);

/* Under the lock, before each transaction: makes what is in the WAL safe to build on. */
void wal_prepare(struct db *db);

/* Does db_settle; see db/db.h. */
void wal_settle(struct db *db);

/* Under the lock: around each commit that writes. */
void wal_begin_commit(struct db *db);
void wal_end_commit(struct db *db);
void wal_call_off_commit(struct db *db); /* in place of wal_end_commit, if nothing was written */

/*
 * Before closing: the last writer to go shortens the WAL, since the next process must read it all.
 */
void wal_leave(struct db *db);

/* Under the write lock: migrates the journal, unless another process was first. */
void sqlite_upgrade(struct db *db, const struct db_schema *schema);

/* Outside a transaction: empties the WAL. False if a reader still needs it after `patience` ms. */
bool sqlite_cut_log(struct db *db, int patience);

/* Opens the journal of a database that has been a committer's client until now. */
void sqlite_take_over(struct db *db);

bool sqlite_check_trust(struct db *db, struct error *error);

/* Does db_wipe; see db/db.h. */
bool sqlite_wipe(struct db *db);

/* Whether a call went well. If not, the database has failed, with SQLite's reason. */
bool sqlite_accept(struct db *db, int code);

bool sqlite_execute(struct db *db, const char *sql);
bool sqlite_set_pragma(struct db *db, const char *name, int value);

/* Fails the database with errno, for a file of its folder. Always false. */
bool sqlite_fail_file(struct db *db, const char *name);

/* Marks the file as a journal. Outside a transaction, that is a commit which changes nothing. */
bool sqlite_stamp(struct db *db);

void sqlite_write(struct db_rows *rows, const struct db_write *write,
                  const struct db_value *arguments);
struct db_rows *sqlite_query(struct db_rows *rows, const struct db_value *arguments);
struct db_rows *sqlite_next(struct db_rows *rows);
void sqlite_done(struct db_rows *rows);
int64_t sqlite_integer(struct db_rows *rows);
struct span sqlite_span(struct db_rows *rows);
