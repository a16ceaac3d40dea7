/* Deliveries that go down mbox-sub's stdout. */
#include "sink/sink.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLICE = 2048 };

/*
 * Syncs the directory of the file on stdout, once, since the shell may just have created that file.
 */
static bool sync_name(void)
{
    static bool synced;
    char path[PATH_MAX];

    synced = synced || !realpath("/dev/stdout", path) ||
             file_sync_directory(AT_FDCWD, dirname(path)) || errno == EACCES || errno == EINVAL;
    return synced;
}

static void start(struct batch *batch)
{
    static const struct outcome written = {.kind = OUTCOME_OK};
    struct error error;
    struct stat status;
    bool syncs =
        !batch->sink->leases && fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    bool ok = true;

    /* The disk takes each slice while the next is being written. */
    for (size_t i = 0; ok && i < batch->count; i += SLICE) {
        ok = batch_write(batch, batch->items + i, MIN(batch->count - i, SLICE), STDOUT_FILENO,
                         &error);
        if (syncs)
            file_start_sync(STDOUT_FILENO);
    }
    if (ok && syncs && (fdatasync(STDOUT_FILENO) != 0 || !sync_name()))
        ok = error_system(&error, "sync");
    /*
     * In a bulk drain, drop the written pages from the cache. The next batch then reuses them,
     * which costs less than getting new ones.
     */
    if (ok && syncs && batch->count > SLICE)
        posix_fadvise(STDOUT_FILENO, status.st_size, 0, POSIX_FADV_DONTNEED);
    if (ok) {
        batch_end(batch, &written);
        return;
    }
    struct outcome *outcome = batch_outcome(batch, OUTCOME_STOPPED, "stdout: %s", error.text);
    outcome->fatal = error.status == STATUS_LATER ? STATUS_LATER : STATUS_IO;
    batch_end(batch, outcome);
}

const struct sink_type stdout_sink = {.scheme = "stdout", .batch = 16384, .start = start};
