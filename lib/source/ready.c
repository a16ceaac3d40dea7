/* Whether a spool's file can be taken yet, and reading it if so. */
#include <errno.h>
#include <fcntl.h>

#include "base/disk.h"
#include "base/file.h"
#include "base/portable.h"
#include "intake/input.h"
#include "source/spool.h"

#define BUSY_PAUSE (SECOND / 2)

int64_t ready_time_to_settle(const struct spool *spool, int64_t quiet_since)
{
    int64_t now = clock_host();

    return spool->settle > 0 ? quiet_since + 1 + spool->settle - now : 0;
}

static bool put_off(struct spool *spool, int64_t pause)
{
    spool->wake = MIN(spool->wake, clock_steady() + pause);
    return false;
}

/* On a network share, fstat alone would be answered from the client's cache. */
static bool is_unchanged(const struct spool_file *file, int fd)
{
    struct stat status;

    if (disk_kind_of(fd) != DISK_LOCAL)
        portable_refresh(fd);
    if (fstat(fd, &status) != 0)
        return false;
    struct spool_file now = spool_describe(NULL, &status);
    return now.inode == file->inode && now.size == file->size && now.modified == file->modified;
}

static bool open_ready(struct spool *spool, const struct spool_file *file, const char *path,
                       int *fd)
{
    struct error cause;

    *fd = input_open(spool->source->intake->journal, path, file->name, O_NOFOLLOW | O_NONBLOCK,
                     &cause);
    if (*fd < 0 && errno == EWOULDBLOCK) /* a file server's client holds a write lease */
        return put_off(spool, BUSY_PAUSE);
    if (*fd < 0) {
        if (cause.status != STATUS_MISSING)
            spool_refuse(spool, file, &cause);
        return false;
    }
    enum writers writers = disk_writers(*fd);
    if (writers == WRITERS_SOME || !is_unchanged(file, *fd))
        return put_off(spool, BUSY_PAUSE);
    if (writers == WRITERS_NONE || spool->options->marker || spool->options->settle != UNSET)
        return true;
    error_fill(&cause, STATUS_ATTENTION,
               "%s: cannot tell whether it is still being written, as it is remote or another "
               "user's; give --marker SUFFIX or --settle D",
               file->name);
    spool_refuse(spool, file, &cause);
    return false;
}

bool ready_check(struct spool *spool, const struct spool_file *file)
{
    int64_t young = ready_time_to_settle(spool, file->quiet_since);
    struct error cause;
    int fd;

    if (spool_is_refused(spool, file))
        return false;
    if (young > 0)
        return put_off(spool, young);
    bool ready = open_ready(spool, file, spool_path(spool, spool->directory, file->name), &fd);
    file_close(&fd);
    if (ready && !input_check_size(spool->source->intake->recipe, file->size, &cause)) {
        error_add_context(&cause, "%s", file->name);
        spool_refuse(spool, file, &cause);
        return false;
    }
    return ready;
}

bool ready_read(struct spool *spool, const struct spool_file *file, const char *path)
{
    struct input input = {file->name, .consumed = true,
                          .is_only_copy = spool_deletes(spool->options), .regular = true,
                          .size = file->size};
    struct error cause;
    uint64_t identity = source_identify(spool->source, file->name, file->size, file->modified);

    if (!source_admits(spool->source, identity))
        return false;
    bool taken = open_ready(spool, file, path, &input.fd);

    if (taken && !(taken = source_read(spool->source, &input, identity, &cause)))
        spool_refuse(spool, file, &cause);
    file_close(&input.fd);
    return taken;
}
