/* One pass over a backup, as admin/backup.h describes it. */
#pragma once

#include "base/error.h"

/* Either function may be NULL. */
struct backup_reader {
    bool (*rows)(void *context, int64_t format, struct span part, struct error *error);
    /* The next bytes of a blob, perhaps none. Numbers start at 1, and none is skipped. */
    bool (*blob)(void *context, int64_t number, struct span bytes, struct error *error);
    void *context;
};

/* What the reader was given is sound only if this succeeds. */
bool restore_read(const char *path, const struct backup_reader *reader, struct error *error);
