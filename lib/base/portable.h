/* What glibc has and musl lacks. The system calls are made directly, with either library. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long result_;                                                                              \
        while ((result_ = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        result_;                                                                                   \
    })
#endif

/* Renames, unless the new name is taken. It fails with EINVAL where the file system cannot tell. */
bool portable_rename_new(int from_at, const char *from, int to_at, const char *to);

/* Makes the client of a network share ask the server for a file's status. */
void portable_refresh(int fd);

/* It is also true if either path cannot be examined. */
bool portable_is_mount_point(const char *path, const char *parent);

/* A signal's name without SIG, or NULL if it has none. */
const char *portable_signal_name(int number);
