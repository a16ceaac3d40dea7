/*
 * SQLite's library, loaded on demand. Loading it is a fifth of the cost of a lone put, and a tool
 * whose statements a committer runs does not need it.
 */
#pragma once

#include "base/error.h"

#include <sqlite3.h>

#define SQLITE_FUNCTIONS(FUNCTION)                                                                 \
    FUNCTION(backup_finish)                                                                        \
    FUNCTION(backup_init)                                                                          \
    FUNCTION(backup_step)                                                                          \
    FUNCTION(bind_blob64)                                                                          \
    FUNCTION(bind_int64)                                                                           \
    FUNCTION(bind_null)                                                                            \
    FUNCTION(bind_text64)                                                                          \
    FUNCTION(busy_timeout)                                                                         \
    FUNCTION(changes)                                                                              \
    FUNCTION(close)                                                                                \
    FUNCTION(column_blob)                                                                          \
    FUNCTION(column_bytes)                                                                         \
    FUNCTION(column_count)                                                                         \
    FUNCTION(column_int64)                                                                         \
    FUNCTION(config)                                                                               \
    FUNCTION(db_config)                                                                            \
    FUNCTION(errmsg)                                                                               \
    FUNCTION(errstr)                                                                               \
    FUNCTION(exec)                                                                                 \
    FUNCTION(finalize)                                                                             \
    FUNCTION(get_autocommit)                                                                       \
    FUNCTION(limit)                                                                                \
    FUNCTION(open_v2)                                                                              \
    FUNCTION(prepare_v2)                                                                           \
    FUNCTION(reset)                                                                                \
    FUNCTION(step)                                                                                 \
    FUNCTION(system_errno)                                                                         \
    FUNCTION(total_changes64)                                                                      \
    FUNCTION(vfs_find)                                                                             \
    FUNCTION(vfs_register)                                                                         \
    FUNCTION(wal_checkpoint_v2)                                                                    \
    FUNCTION(wal_hook)

#define SQLITE_MEMBER(name) __typeof__(sqlite3_##name) *(name);

/* Each member is SQLite's function of that name with sqlite3_ in front. */
extern struct libsqlite {
    SQLITE_FUNCTIONS(SQLITE_MEMBER)
} lite;

/* Fills in `lite`, for good. The error names the package to install. */
bool libsqlite_load(struct error *error);
