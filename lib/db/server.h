/*
 * What a database needs only when db_is_shared: the server's counterparts of the tokens and blobs
 * of db/folder.h, and a connection that can be lost. Failure sticks, as in db/db.h.
 */
#pragma once

#include "db/db.h"

/* A token is held until it is dropped or the connection ends. Only an owner's loss is fatal. */
void server_hold_token(struct db *db, int64_t id, bool as_owner);
bool server_token_is_held(struct db *db, int64_t id);

/* Fails unless this very connection holds it. */
void server_insist_on_token(struct db *db, int64_t id);

/* Whether it was neither dropped, nor lost in a restart of the server. */
bool server_token_was_left(struct db *db, int64_t id);

/* The next token after `after` that no other connection holds, or 0. */
int64_t server_next_dead_token(struct db *db, int64_t after);

/* Removes a token, which is this connection's or nobody's, and wakes those who watch. */
void server_drop_token(struct db *db, int64_t id, bool own);

/* A blob is stored in order, in parts of this size, by one who holds its token. */
enum { SERVER_PART_SIZE = 256 << 10 };

void server_write_part(struct db *db, int64_t blob, int64_t offset, struct span bytes);

/* False if some of those bytes are not there. */
bool server_read_blob(struct db *db, int64_t blob, int64_t offset, char *to, size_t size);
int64_t server_measure_blob(struct db *db, int64_t blob);
void server_remove_blob(struct db *db, int64_t blob);

/* A descriptor that becomes readable when the connection ends. server_probe then finds that out. */
int server_lifeline(struct db *db);
void server_probe(struct db *db);

bool server_is_lost(const struct db *db);

/* Tries once for a new connection, which holds no token and watches nothing. */
bool server_reconnect(struct db *db, struct error *error);
