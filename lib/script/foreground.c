#include "script/foreground.h"

#include "base/clock.h"
#include "base/file.h"
#include "script/instance.h"
#include "undo/halt.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_LAST_READS = 32 }; /* more than a pipe holds */

static void keep(struct foreground *foreground, struct span bytes)
{
    struct error *error = &foreground->error;
    int64_t size = spill_size(&foreground->recorded) + (int64_t)bytes.size;

    if (!error->status &&
        !(limit_check(LIMIT_BODY, size, error) && spill_add(&foreground->recorded, bytes, error)))
        error_add_context(error, "the command's output cannot be recorded");
}

/*
 * Our own reader has gone. Close the command's output, so that it finds out as it would have
 * without us. The command may already have written everything, and will then commit, so what is in
 * its pipe is recorded first.
 */
static void lose_reader(struct foreground *foreground)
{
    SCOPED_BUFFER rest = {0};
    int fd = foreground->command.out.fd;

    for (int i = 0; i < MOST_LAST_READS && file_read_some(fd, &rest, 1 << 16) > 0; i++)
        continue;
    command_close_output(&foreground->command);
    keep(foreground, buffer_span(&rest));
    foreground->lost_reader = true;
}

static void record(void *context, struct span bytes)
{
    struct foreground *foreground = context;

    if (spill_size(&foreground->recorded) == 0)
        foreground->appended_at = output_append_offset();
    keep(foreground, bytes);
    if (foreground->withholds || foreground->unprinted.status || file_write(STDOUT_FILENO, bytes))
        return;
    if (errno == EPIPE)
        lose_reader(foreground);
    else
        error_fill_system(&foreground->unprinted, "stdout");
}

/*
 * If the connection to the box is lost, this process no longer owns the scope. The error that is
 * set here makes foreground_run stop the command.
 */
static void lose_box(void *context)
{
    struct foreground *foreground = context;

    if (!journal_probe(foreground->supervisor.journal, &foreground->error))
        events_remove(&foreground->supervisor.events, &foreground->lifeline);
}

static bool is_told_to_stop(const struct foreground *foreground)
{
    struct journal *journal = foreground->supervisor.journal;

    return halt_of_run(journal, foreground->instance, owner_id(journal)) == HALT_AT_ONCE;
}

bool foreground_run(struct foreground *foreground, struct feed *feed, struct error *error)
{
    struct supervisor *supervisor = &foreground->supervisor;
    struct command *command = &foreground->command;

    command->mode = COMMAND_FOREGROUND;
    command->output = OUTPUT_STREAM;
    command->heard = record;
    command->context = foreground;

    foreground->recorded.directory = journal_scratch(supervisor->journal);
    foreground->lifeline =
        (struct watch){journal_lifeline(supervisor->journal), false, lose_box, foreground};
    events_add(&supervisor->events, &foreground->lifeline);
    if (foreground->instance)
        keeper_listen(&foreground->keeper, supervisor);
    command_start(supervisor, command);
    if (command->start_errno)
        error_notice("%.*s", SPAN_ARGS(command->outcome.reason));
    for (int64_t look = foreground->instance ? clock_steady() + SECOND : NEVER;
         command->pid != 0;) {
        supervisor_wait(supervisor, look);
        if (command->pid != 0 && clock_steady() >= look) {
            look = clock_steady() + SECOND;
            /*
             * A long job opens the box itself, instead of through the committer, so that an upgrade
             * can see that it is running.
             */
            journal_work_alone(supervisor->journal);
            keeper_listen(&foreground->keeper, supervisor);
            if (is_told_to_stop(foreground))
                command_stop(command);
        }
        if (foreground->error.status || feed->error.status)
            command_stop(command);
    }
    if (!foreground->withholds && spill_size(&foreground->recorded) > 0)
        output_sync(&foreground->unprinted);
    foreground->signal = command->outcome.timed_out ? signals_stop().number : command->signal;
    if (foreground->error.status)
        *error = foreground->error;
    return feed_end(feed, error) && !foreground->error.status &&
           outcome_take_output(&command->outcome, &foreground->recorded, error);
}

void foreground_release(struct foreground *foreground)
{
    command_release(&foreground->command);
    keeper_end(&foreground->keeper);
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
