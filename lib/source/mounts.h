/*
 * The box remembers the mount point of each folder that a spool uses. Otherwise, when a share is no
 * longer mounted, a later run would mistake the bare disk underneath for that share.
 */
#pragma once

#include "journal/journal.h"

struct mounted_folder {
    const char *path;        /* absolute; NULL if there is no such folder */
    const char *mount_point; /* NULL if the folder is not on a mount that could be lost */
};

/*
 * Fills in `folder` with the mount point that the box remembers for `path`, unless `forget` is set.
 * Unless that mount has been lost, the present mount point is then recorded. The folder need not
 * exist. The strings go in the arena.
 */
bool mounts_recall(struct journal *journal, const char *path, bool forget,
                   struct mounted_folder *folder, struct arena *arena, struct error *error);

/* Fails with STATUS_LATER while the folder's file system is not mounted. */
bool mounts_check(const struct mounted_folder *folder, struct error *error);
