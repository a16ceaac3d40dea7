/*
 * The directory of a box:
 *
 *     journal.db   the database, with SQLite's -wal and -shm files
 *     lock         held around every write, and rung after it
 *     blobs/ID     large bodies
 *     run/ID       a token: a file that stays locked for as long as its process wants and lives
 *
 * Functions without a `struct error` leave the cause of a failure in errno.
 */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

struct db_folder {
    char *path;
    int fd; /* -1 if there is no such box */
    struct stat status;
};

/* A file's name in the folder. */
struct folder_name {
    char text[64];
};

struct folder_name folder_name(const char *directory, int64_t id);

bool folder_open(struct db_folder *folder, const char *path, bool create, struct error *error);

/*
 * The folder that this user has on this host for a box on a server, with only blobs/ and run/ in
 * it. It is named by the box's identity, under $SAGABOX_SCRATCH or else /var/tmp/sagabox-UID.
 * Identity 0, for a box that has not been made, gives that parent.
 */
bool folder_open_private(struct db_folder *folder, int64_t identity, struct error *error);
void folder_close(struct db_folder *folder);

/* These two create a file or a directory that only those who can write the folder may use. */
int folder_create_file(const struct db_folder *folder, const char *name, int flags);
bool folder_create_directory(const struct db_folder *folder, const char *name);

bool folder_check_trust(const struct db_folder *folder, struct error *error);
bool folder_check_room(const struct db_folder *folder, int64_t size, struct error *error);
bool folder_check_room_to_drain(const struct db_folder *folder, int64_t size, struct error *error);
bool folder_owns_file(const struct db_folder *folder, const char *path);
