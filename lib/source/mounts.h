/*
 * The box remembers the mount point of each folder that a spool uses, so that a later run does not
 * take the bare disk underneath for a share that has gone.
 */
#pragma once

#include "journal/journal.h"

struct mounted_folder {
    const char *path;        /* absolute; NULL if there is no such folder */
    const char *mount_point; /* NULL if there is none to lose */
};

/*
 * Finds the mount point that a folder had before, unless it is to `forget` that. If nothing has
 * been lost, it records the present one. The folder need not exist. The text goes in the arena.
 */
bool mounts_recall(struct journal *journal, const char *path, bool forget,
                   struct mounted_folder *folder, struct arena *arena, struct error *error);

/* Fails with STATUS_LATER while its file system is not mounted. */
bool mounts_check(const struct mounted_folder *folder, struct error *error);
