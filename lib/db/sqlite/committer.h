/*
 * Shared commits. A short-lived tool spends most of its time on loading SQLite, opening the journal
 * and syncing alone. So it can be the client of a committer: a helper process that has the journal
 * open, runs its clients' statements one transaction after another, and makes all the transactions
 * that are waiting durable with one sync. The statements are the very ones that the tool would run
 * itself, so nothing above lib/db knows which process runs them.
 *
 * A committer is never needed. A tool that finds none opens the journal itself, and knocks. A tool
 * that has the journal open listens for knocks, and after a few it starts a committer, which ends
 * when that tool does. process/keeper.h is that side.
 *
 * Neither end reports a fault to the other. A committer that meets one, or whose client dies or
 * times out in a transaction, commits what it can and ends. A client whose committer has ended
 * opens the journal itself and carries on:
 *
 *     outside a transaction   It runs the statement itself, as it does if a reply is late.
 *     within one              It runs the transaction's statements again. If one now reads other
 *                             rows, the transaction fails with STATUS_LATER, and stores nothing.
 *     at its commit           It takes the write lock, and looks for its receipt in the table
 *                             `receipt`. If that is not there, it goes on as within one.
 */
#pragma once

#include "db/driver.h"

/* Makes a database whose folder is open the client of a committer. If there is none, it knocks. */
bool client_connect(struct db *db);

void client_foresee(struct db *db, void (*reads)(void *context), void *context);

/* Leaves the committer, and opens the journal. */
void client_leave(struct db *db);

void client_release_rows(struct db_rows *rows);

void knock_send(const struct db_folder *folder);

/* A descriptor with a datagram for each knock; or -1, as when another process listens already. */
int knock_listen(const struct db_folder *folder);

/* Runs the committer's loop, for db_serve in db/db.h. */
void committer_serve(struct db *writer, struct db *reader, int lifeline);
