#include "script/feed.h"

#include "base/disk.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READER, WRITER };

void feed_open(struct feed *feed, bool repeats, const char *directory)
{
    struct stat status;

    *feed = (struct feed){.kept = {.directory = directory}, .ends = {-1, -1}};
    if (!repeats || fstat(STDIN_FILENO, &status) != 0)
        return;
    if (S_ISFIFO(status.st_mode))
        feed->kind = FEED_PIPE;
    else if (S_ISREG(status.st_mode) && (feed->start = lseek(STDIN_FILENO, 0, SEEK_CUR)) >= 0)
        feed->kind = FEED_FILE;
}

/* Takes from stdin what the attempt has read of what it was lent. */
static void take_read(struct feed *feed)
{
    char bytes[PIPE_BUF];
    int unread = 0;

    ioctl(feed->ends[READER], FIONREAD, &unread);
    size_t size = feed->lent - MIN(feed->lent, (size_t)unread);
    ssize_t count = size ? read(STDIN_FILENO, bytes, size) : 0;
    feed->lent = 0;
    if (count > 0 && spill_add(&feed->kept, (struct span){bytes, (size_t)count}, &feed->error))
        feed->replayed += count;
}

static void watch_for(struct feed *feed, bool room)
{
    feed->watch.fd = room ? feed->ends[WRITER] : STDIN_FILENO;
    feed->watch.for_writing = room;
}

static void replay(struct feed *feed)
{
    char bytes[PIPE_BUF];
    size_t size = (size_t)MIN(spill_size(&feed->kept) - feed->replayed, PIPE_BUF);

    if (!spill_flush(&feed->kept, &feed->error))
        return;
    if (!file_read_at(feed->kept.fd, bytes, size, feed->replayed) ||
        !file_write(feed->ends[WRITER], (struct span){bytes, size}))
        error_fill_system(&feed->error, "stdin");
    feed->replayed += (int64_t)size;
}

/* The pipe holds one buffer, so it has room only when the attempt has read all of the last. */
static void pump(void *context)
{
    struct feed *feed = context;
    ssize_t count = 1;

    take_read(feed);
    if (feed->replayed < spill_size(&feed->kept))
        replay(feed);
    else if ((count = pipe_peek(STDIN_FILENO, feed->ends[WRITER], PIPE_BUF)) > 0)
        feed->lent = (size_t)count;
    else if (count < 0 && errno != EAGAIN)
        error_fill_system(&feed->error, "stdin");
    watch_for(feed, count > 0);
    if (count == 0 || feed->error.status)
        events_remove(feed->events, &feed->watch);
    /* After an error the pipe stays open, so that what is cut short cannot pass for the whole. */
    if (count == 0)
        file_close(&feed->ends[WRITER]);
}

int feed_begin(struct feed *feed, struct events *events, struct error *error)
{
    if (feed->kind == FEED_FILE)
        lseek(STDIN_FILENO, feed->start, SEEK_SET);
    if (feed->kind != FEED_PIPE)
        return STDIN_FILENO;
    if (!pipe_open_narrow(feed->ends)) {
        error_fill_system(error, "a pipe for stdin");
        return -1;
    }
    feed->events = events;
    feed->replayed = 0;
    feed->watch = (struct watch){feed->ends[WRITER], true, pump, feed};
    events_add(events, &feed->watch);
    return feed->ends[READER];
}

bool feed_end(struct feed *feed, struct error *error)
{
    if (feed->ends[READER] < 0)
        return true;
    events_remove(feed->events, &feed->watch);
    take_read(feed);
    file_close(&feed->ends[READER]);
    file_close(&feed->ends[WRITER]);
    if (feed->error.status)
        *error = feed->error;
    return !feed->error.status;
}

void feed_close(struct feed *feed)
{
    spill_release(&feed->kept);
}
