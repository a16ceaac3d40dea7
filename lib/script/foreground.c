#include "script/foreground.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/limit.h"
#include "base/memory.h"
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_AGAIN = 10, TIMED_OUT = 124 };

static void stop(struct foreground *foreground)
{
    if (foreground->kill_at != NEVER)
        return;
    foreground->kill_at = clock_steady() + ATTEMPT_KILL_DELAY;
    family_signal(&foreground->family, SIGTERM);
    family_signal(&foreground->family, SIGCONT);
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
        streams_close_out(&foreground->streams);
    else
        error_fill_system(&foreground->unprinted, "stdout");
}

/* Its scope is no longer this process's, so the command must not go on. */
static void lose_box(void *context)
{
    struct foreground *foreground = context;

    if (!journal_probe(foreground->journal, &foreground->error))
        events_remove(&foreground->events, &foreground->lifeline);
}

static bool start(struct foreground *foreground, int input, struct error *error)
{
    struct process_plan plan = {
        .argv = foreground->argv,
        .environment = foreground->environment,
        .in = input,
        .out = streams_open_out(&foreground->streams),
        .err = isatty(STDERR_FILENO) ? STDERR_FILENO : streams_open_err(&foreground->streams),
        .before = attempt_record,
        .context = &foreground->attempt};
    bool started = plan.out >= 0 && plan.err >= 0
                       ? process_start(&plan, &foreground->family.head, error)
                       : error_system(error, "cannot start %s", plan.argv[0]);

    foreground->outcome.status = errno == ENOENT ? 127 : 126;
    foreground->family.born = clock_steady();
    foreground->family.mark = foreground->attempt.id.owner;
    file_close(&plan.out);
    if (plan.err != STDERR_FILENO)
        file_close(&plan.err);
    return started;
}

/* What was typed at the terminal has reached the command already. */
static void pass_signal(struct foreground *foreground, int *passed)
{
    struct stop_signal stop = signals_stop();

    if (stop.count == *passed)
        return;
    *passed = stop.count;
    foreground->signal = stop.number;
    if (!stop.typed)
        family_signal(&foreground->family, stop.number);
}

static int await_exit(struct foreground *foreground)
{
    int64_t deadline =
        foreground->timeout > 0 ? foreground->family.born + foreground->timeout : NEVER;
    int status = 0, passed = 0;

    while (waitpid(foreground->family.head, &status, WNOHANG) == 0) {
        int64_t now = clock_steady();
        if (now >= deadline) {
            foreground->outcome.timed_out = true;
            deadline = NEVER;
        }
        if (foreground->outcome.timed_out || foreground->error.status ||
            foreground->feed->error.status)
            stop(foreground);
        if (now >= foreground->kill_at)
            family_signal(&foreground->family, SIGKILL);
        int64_t wake = MIN(deadline, MAX(foreground->kill_at, now + LOOK_AGAIN));
        events_wait(&foreground->events, wake == NEVER ? NEVER : wake - now);
        pass_signal(foreground, &passed);
    }
    pass_signal(foreground, &passed);
    return status;
}

/* A command that did not finish has left no background children: they are still at its work. */
static void await_family(struct foreground *foreground)
{
    if (foreground->signal && foreground->kill_at == NEVER)
        foreground->kill_at = clock_steady() + ATTEMPT_GRACE;
    stop(foreground);
    while (family_signal(&foreground->family, clock_steady() >= foreground->kill_at ? SIGKILL : 0))
        events_wait(&foreground->events, LOOK_AGAIN);
}

static bool is_interruption(int signal)
{
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           signal == SIGQUIT;
}

static void judge(struct foreground *foreground, int status)
{
    struct outcome *outcome = &foreground->outcome;

    outcome->status = process_shell_status(status);
    outcome->kind = outcome_of_status(outcome->status);
    if (outcome->timed_out) {
        outcome->kind = OUTCOME_UNKNOWN;
        outcome->status = TIMED_OUT;
        buffer_add_text(&foreground->reason, "timed out after ");
        clock_add_duration(&foreground->reason, foreground->timeout);
        return;
    }
    if (outcome->kind != OUTCOME_OK &&
        (foreground->signal || is_interruption(outcome->status - 128)))
        outcome->kind = OUTCOME_STOPPED;
    if (outcome->kind != OUTCOME_OK)
        process_describe(&foreground->reason, status);
    foreground->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static bool finish(struct foreground *foreground, struct error *error)
{
    struct outcome *outcome = &foreground->outcome;

    streams_finish(&foreground->streams);
    attempt_close(foreground->journal, &foreground->attempt);
    outcome->reason = buffer_span(&foreground->reason);
    outcome->stderr_tail = buffer_span(&foreground->streams.tail);
    if (foreground->error.status)
        *error = foreground->error;
    return feed_end(foreground->feed, error) && !foreground->error.status &&
           outcome_take_output(outcome, &foreground->recorded, error);
}

bool foreground_run(struct foreground *foreground, struct error *error)
{
    int input = feed_begin(foreground->feed, &foreground->events, error);

    streams_init(&foreground->streams, &foreground->events, record, foreground);
    foreground->kill_at = NEVER;
    foreground->recorded.directory = journal_scratch(foreground->journal);
    foreground->lifeline =
        (struct watch){journal_lifeline(foreground->journal), false, lose_box, foreground};
    if (foreground->lifeline.fd >= 0)
        events_add(&foreground->events, &foreground->lifeline);
    if (input >= 0 && start(foreground, input, error)) {
        int status = await_exit(foreground);
        if (foreground->kill_at != NEVER || WIFSIGNALED(status))
            await_family(foreground);
        judge(foreground, status);
    } else {
        foreground->outcome.kind = OUTCOME_STALLED;
        if (error->status == STATUS_LATER)
            foreground->outcome.status = STATUS_LATER;
        buffer_add_text(&foreground->reason, error->text);
        error_notice("%s", error->text);
    }
    return finish(foreground, error);
}

void foreground_release(struct foreground *foreground)
{
    events_release(&foreground->events);
    spill_release(&foreground->recorded);
    buffer_release(&foreground->streams.tail);
    buffer_release(&foreground->reason);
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
