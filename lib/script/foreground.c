#include "script/foreground.h"

#include "base/clock.h"
#include "base/disk.h"
#include "base/file.h"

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

/* Gives an attempt's stdin, or -1. The feed keeps it open. */
static int feed_begin(struct feed *feed, struct events *events, struct error *error)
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

static bool feed_end(struct feed *feed, struct error *error)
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

/* If our own reader has gone, the command finds that out as it would have without us. */
static void record(void *context, struct span bytes)
{
    struct foreground *foreground = context;
    struct error *error = &foreground->error;
    int64_t size = spill_size(&foreground->recorded) + (int64_t)bytes.size;

    if (!error->status &&
        !(limit_check(LIMIT_BODY, size, error) && spill_add(&foreground->recorded, bytes, error)))
        error_add_context(error, "the command's output cannot be recorded");
    if (foreground->withholds || foreground->unprinted.status || file_write(STDOUT_FILENO, bytes))
        return;
    if (errno == EPIPE)
        command_close_output(&foreground->command);
    else
        error_fill_system(&foreground->unprinted, "stdout");
}

/* Its scope is no longer this process's, so the command must not go on. */
static void lose_box(void *context)
{
    struct foreground *foreground = context;

    if (!journal_probe(foreground->supervisor.journal, &foreground->error))
        events_remove(&foreground->supervisor.events, &foreground->lifeline);
}

bool foreground_run(struct foreground *foreground, struct feed *feed, struct error *error)
{
    struct supervisor *supervisor = &foreground->supervisor;
    struct command *command = &foreground->command;

    command->mode = COMMAND_FOREGROUND;
    command->output = OUTPUT_STREAM;
    command->heard = record;
    command->context = foreground;
    if ((command->input = feed_begin(feed, &supervisor->events, error)) < 0)
        return false;
    foreground->recorded.directory = journal_scratch(supervisor->journal);
    foreground->lifeline =
        (struct watch){journal_lifeline(supervisor->journal), false, lose_box, foreground};
    events_add(&supervisor->events, &foreground->lifeline);
    command_start(supervisor, command);
    if (command->start_errno)
        error_notice("%.*s", SPAN_ARGS(command->outcome.reason));
    while (command->pid != 0) {
        supervisor_wait(supervisor, NEVER);
        if (foreground->error.status || feed->error.status)
            command_stop(command);
    }
    foreground->signal = command->outcome.timed_out ? signals_stop().number : command->signal;
    if (foreground->error.status)
        *error = foreground->error;
    return feed_end(feed, error) && !foreground->error.status &&
           outcome_take_output(&command->outcome, &foreground->recorded, error);
}

void foreground_release(struct foreground *foreground)
{
    command_release(&foreground->command);
    supervisor_release(&foreground->supervisor);
    spill_release(&foreground->recorded);
}

int foreground_pause(int64_t delay, bool fast_forward)
{
    int64_t end = clock_steady() + (fast_forward ? 0 : delay);
    struct events events = {0};
    int signal;

    if (fast_forward)
        clock_skip(delay);
    while (!(signal = signals_stop().number) && clock_steady() < end)
        events_wait(&events, end - clock_steady());
    events_release(&events);
    return signal;
}
