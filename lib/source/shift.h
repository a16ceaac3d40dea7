/*
 * Moving files between folders under their relative names, with one sync of each folder for a whole
 * batch. Nothing is ever overwritten. Functions without a `struct error` leave the cause in errno.
 */
#pragma once

#include "base/options.h"

/* The folders that have yet to be synced. Zero it, and set the arena. */
struct shifts {
    struct arena *arena;
    struct words folders;
};

/* Renames FROM/NAME to TO/NAME, making the folders in NAME. */
bool shift_file(struct shifts *shifts, const char *from, const char *to, const char *name);

/*
 * Like shift_file, into a folder that nobody else fills. This is one atomic step on any file
 * system.
 */
bool shift_to_claim(struct shifts *shifts, const char *from, const char *to, const char *name);

/* Like shift_file, but works across file systems too, and uses NAME.SUFFIX if NAME is taken. */
bool shift_to_done(struct shifts *shifts, const char *from, const char *to, const char *name,
                   const char *suffix);

/* Notes that the folder of this file must be synced. */
void shifts_note(struct shifts *shifts, const char *path);
bool shifts_sync(struct shifts *shifts, struct error *error);

/* Removes the empty folders under `path`, and returns whether only dot-files are left in it. */
bool shift_prune(const char *path, struct arena *arena);
