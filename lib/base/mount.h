/* Which file system a path is on, and whether that is still mounted. */
#pragma once

#include "base/memory.h"

/* Whether other hosts may share it. A FUSE file system counts, unless it is known to be local. */
bool mount_is_shared(int fd);

/* Where the file system of an absolute path is mounted. The path's end need not exist. */
const char *mount_point_of(const char *path, struct arena *arena);

/* Whether a path leads to the disk underneath a mount point, which may be NULL for none. */
bool mount_is_lost(const char *path, const char *mount_point);
