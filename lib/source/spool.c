#include "source/spool.h"

#include "base/events.h"
#include "base/memory.h"

#define LATER_PAUSE (10 * SECOND)
#define REFUSED_PAUSE (15 * MINUTE)

/* It is known by what stays the same when it is claimed and given back. */
struct shelved {
    uint64_t inode;
    int64_t modified;
    int64_t until;
};

const char *spool_path(struct spool *spool, const char *folder, const char *name)
{
    return arena_printf(&spool->arena, "%s/%s", folder, name);
}

bool spool_is_over(struct spool *spool)
{
    if (signals_stop().number)
        spool->deadline = 0;
    return clock_steady() >= spool->deadline;
}

void spool_shelve(struct spool *spool, const struct spool_file *file, const struct error *cause)
{
    int64_t pause = cause->status == STATUS_LATER ? LATER_PAUSE : REFUSED_PAUSE;

    intake_complain(spool->intake, cause);
    *APPEND(spool->shelved, spool->shelved_count) =
        (struct shelved){file->inode, file->modified, clock_steady() + pause};
}

bool spool_is_shelved(struct spool *spool, const struct spool_file *file)
{
    int64_t now = spool->shelved_count > 0 ? clock_steady() : 0;

    for (size_t i = spool->shelved_count; i-- > 0;) {
        struct shelved *shelved = &spool->shelved[i];
        if (shelved->until <= now)
            *shelved = spool->shelved[--spool->shelved_count];
        else if (shelved->inode == file->inode && shelved->modified == file->modified)
            return true;
    }
    return false;
}

static int64_t nanoseconds(struct timespec time)
{
    const int64_t billion = 1000000000, most = INT64_MAX / billion - 1;

    return MAX(MIN(time.tv_sec, most), -most) * billion + time.tv_nsec;
}

struct spool_file spool_describe(char *name, const struct stat *status)
{
    return (struct spool_file){name, status->st_ino, status->st_size, nanoseconds(status->st_mtim),
                               nanoseconds(status->st_ctim)};
}
