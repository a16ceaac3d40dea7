/* Which file system a path is on, and whether that is still mounted. */
#pragma once

#include "base/memory.h"

/* Whether other hosts may share fd's file system. FUSE counts, unless it is known to be local. */
bool mount_is_shared(int fd);

/* Where the file system of an absolute path is mounted. The path's end need not exist. */
const char *mount_point_of(const char *path, struct arena *arena);

/*
 * Whether the file system that was at `mount_point` is no longer mounted, so that `path` leads to
 * the disk underneath it. False if `mount_point` is NULL.
 */
bool mount_is_lost(const char *path, const char *mount_point);
