#include "script/feed.h"

#include "base/clock.h"
#include "base/disk.h"
#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 1 << 16 };

/* A pipe may stay open and silent for ever, as the stdin of a command under ssh does. */
#define LONGEST_SILENCE (10 * SECOND)

enum { READER, WRITER };

void feed_open(struct feed *feed, bool repeats, const char *directory)
{
    struct stat status;

    *feed = (struct feed){
        .repeats = repeats, .kept = {.directory = directory}, .probe = -1, .ends = {-1, -1}};
    SHA256Init(&feed->digest);
    if (fstat(STDIN_FILENO, &status) != 0)
        return;
    feed->identity = (int64_t)(status.st_ino & INT64_MAX);
    if (S_ISFIFO(status.st_mode))
        feed->kind = FEED_PIPE;
    else if (S_ISREG(status.st_mode) && (feed->start = lseek(STDIN_FILENO, 0, SEEK_CUR)) >= 0)
        feed->kind = FEED_FILE;
}

/* Consumes from stdin as many of the `lent` bytes as the attempt has read. */
static void take_read(struct feed *feed)
{
    char bytes[PIPE_BUF];
    int unread = 0;

    ioctl(feed->ends[READER], FIONREAD, &unread);
    size_t size = feed->lent - MIN(feed->lent, (size_t)unread);
    ssize_t count = size ? read(STDIN_FILENO, bytes, size) : 0;
    feed->lent = 0;
    if (count <= 0)
        return;
    SHA256Update(&feed->digest, (const uint8_t *)bytes, (size_t)count);
    feed->taken += count;
    if (feed->repeats && spill_add(&feed->kept, (struct span){bytes, (size_t)count}, &feed->error))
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

/*
 * Refills the attempt's pipe. That pipe holds a single buffer, so it is writable only when the
 * attempt has read all that was last put in it.
 */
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
    feed->ended |= count == 0;
    watch_for(feed, count > 0);
    if (count == 0 || feed->error.status)
        events_remove(feed->events, &feed->watch);
    /*
     * After an error the pipe stays open, so that the command cannot mistake a part of its input
     * for the whole.
     */
    if (count == 0)
        file_close(&feed->ends[WRITER]);
}

/* Whether stdin has ended, and is the caller's own too, as in the last pass of `while read`. */
static bool is_used_up(const struct feed *feed)
{
    struct pollfd polled = {STDIN_FILENO, POLLIN, 0};
    struct stat ours, theirs;
    char path[64];

    if (feed->kind == FEED_DIRECT || feed->taken > 0 || fstat(STDIN_FILENO, &ours) != 0 ||
        (feed->kind == FEED_FILE ? ours.st_size > 0
                                 : poll(&polled, 1, 0) != 1 || polled.revents != POLLHUP))
        return false;
    snprintf(path, sizeof path, "/proc/%d/fd/0", getppid());
    return stat(path, &theirs) == 0 && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

/*
 * Gives the command an empty file in memory, in place of a stdin that has ended. A later run needs
 * to know whether the command tried to read, since only then does other input make it different
 * work. A pipe cannot show that, but the file's access time does.
 */
static int open_probe(struct feed *feed, struct error *error)
{
    struct stat status;

    file_close(&feed->probe);
    feed->probe = memfd_create("sagabox", MFD_CLOEXEC);
    if (feed->probe < 0 || futimens(feed->probe, (struct timespec[2]){0}) != 0 ||
        fstat(feed->probe, &status) != 0) {
        error_fill_system(error, "a file for stdin");
        return -1;
    }
    feed->identity = (int64_t)(status.st_ino & INT64_MAX);
    return feed->probe;
}

int feed_begin(struct feed *feed, struct events *events, struct error *error)
{
    struct stat status;

    if (is_used_up(feed))
        return open_probe(feed, error);
    if (feed->kind == FEED_FILE)
        lseek(STDIN_FILENO, feed->start, SEEK_SET);
    if (feed->kind != FEED_PIPE)
        return STDIN_FILENO;
    if (!pipe_open_narrow(feed->ends) || fstat(feed->ends[READER], &status) != 0) {
        error_fill_system(error, "a pipe for stdin");
        return -1;
    }
    feed->identity = (int64_t)(status.st_ino & INT64_MAX);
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
    file_close(&feed->probe);
}

/* Reads up to `most` bytes into the digest. It sets `ended` if stdin has no more. */
static bool take(struct feed *feed, int64_t most, struct error *error)
{
    char bytes[BLOCK];
    ssize_t count = read(STDIN_FILENO, bytes, (size_t)MIN(most, BLOCK));

    if (count < 0)
        return errno == EINTR || errno == EAGAIN || error_system(error, "stdin");
    SHA256Update(&feed->digest, (const uint8_t *)bytes, (size_t)count);
    feed->taken += count;
    feed->ended = count == 0;
    return true;
}

static void note_ready(void *ready)
{
    *(bool *)ready = true;
}

/* Takes until it has `total` bytes or stdin ends. It waits only `patience` for the first byte. */
static bool take_until(struct feed *feed, int64_t total, int64_t patience, struct error *error)
{
    struct events events = {0};
    bool ready, ok = true;
    struct watch watch = {STDIN_FILENO, false, note_ready, &ready};

    events_add(&events, &watch);
    while (ok && !feed->ended && feed->taken < total) {
        ready = feed->kind == FEED_FILE;
        if (!ready && !signals_stop().number)
            events_wait(&events, feed->taken > 0 ? NEVER : patience);
        if (ready)
            ok = take(feed, total - feed->taken, error);
        else if (signals_stop().number)
            ok = error_set(error, STATUS_LATER, "interrupted while reading stdin");
        else if (feed->taken == 0 && patience != NEVER)
            break;
    }
    events_release(&events);
    return ok;
}

static void describe(struct feed *feed, struct script_input *input, struct arena *arena)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    SHA256Final(digest, &feed->digest);
    input->size = feed->taken;
    input->digest = arena_copy(arena, (struct span){(const char *)digest, sizeof digest});
}

bool feed_measure(struct feed *feed, bool inherited, struct script_input *input,
                  struct arena *arena, struct error *error)
{
    struct stat status;

    *input = (struct script_input){.to_end = feed->ended};
    if (feed->kind == FEED_DIRECT)
        return true;
    if (feed->probe >= 0) {
        input->to_end = fstat(feed->probe, &status) != 0 || status.st_atime != 0;
        /* Pass the read on, since our own stdin may be the probe of the scope around this one. */
        if (input->to_end && !take(feed, 1, error))
            return false;
    } else if (feed->kind == FEED_FILE) {
        int64_t end = lseek(STDIN_FILENO, 0, SEEK_CUR);
        /* A command that opens /dev/stdin, or maps it, reads a file without moving on in it. */
        input->in_place = end == 0 && !inherited;
        if ((end <= feed->start && !input->in_place) || fstat(STDIN_FILENO, &status) != 0)
            return true;
        input->to_end = input->in_place || end >= status.st_size;
        lseek(STDIN_FILENO, feed->start, SEEK_SET);
        bool ok = take_until(feed, input->to_end ? NEVER : end - feed->start, NEVER, error);
        lseek(STDIN_FILENO, end, SEEK_SET);
        if (!ok)
            return false;
    }
    if (feed->taken > 0 || input->to_end)
        describe(feed, input, arena);
    return true;
}

bool feed_retrace(struct feed *feed, bool inherited, const struct script_input *before,
                  struct script_input *input, struct arena *arena, struct error *error)
{
    int64_t patience = before->size > 0 ? NEVER : inherited ? 0 : LONGEST_SILENCE;

    *input = *before;
    if (before->digest.size == 0)
        return true;
    if (feed->kind != FEED_DIRECT &&
        !take_until(feed, before->to_end ? NEVER : before->size, patience, error))
        return false;
    if (feed->kind == FEED_FILE && before->in_place)
        lseek(STDIN_FILENO, feed->start, SEEK_SET);
    /*
     * A pipe that is silent but still open may yet bring input that the command never had, so it
     * does not count as the same input.
     */
    if (feed->kind == FEED_PIPE && !inherited && !feed->ended && feed->taken == 0)
        *input = (struct script_input){0};
    else
        describe(feed, input, arena);
    return true;
}
