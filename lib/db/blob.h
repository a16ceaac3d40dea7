/*
 * Blobs are files beside the database. Each has a token from before it exists until it is either
 * committed or removed, so that one which a crash left behind can be found.
 */
#pragma once

#include "db/folder.h"

/* Zero it, and name the folder. */
struct blobs {
    const struct db_folder *folder;
    struct open_blob *open;
    size_t open_count;
};

int64_t blobs_create(struct blobs *blobs, struct error *error);
bool blobs_write(struct blobs *blobs, int64_t id, int64_t offset, struct span bytes,
                 struct error *error);

/* Whether this process is still writing it. */
bool blobs_is_draft(const struct blobs *blobs, int64_t id);

/* Cuts it to a size, and makes it and its name durable. */
bool blobs_sync(struct blobs *blobs, int64_t id, int64_t size, struct error *error);
bool blobs_read(struct blobs *blobs, int64_t id, int64_t offset, char *to, size_t size,
                struct error *error);

/* Ends the writing of a blob. Its token is left for a sweep unless `settled`. */
void blobs_finish(struct blobs *blobs, int64_t id, bool settled);
bool blobs_remove(struct blobs *blobs, int64_t id, struct error *error);
void blobs_release(struct blobs *blobs);
