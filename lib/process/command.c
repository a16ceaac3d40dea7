#include "process/command.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "process/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_AGAIN = 10 }; /* no signal says that a whole process group has gone */

void command_condemn(struct command *command, enum outcome_kind kind, const char *format, ...)
{
    va_list arguments;

    if (command->reason.size > 0)
        return;
    command->outcome.kind = kind;
    va_start(arguments, format);
    buffer_vprintf(&command->reason, format, arguments);
    va_end(arguments);
}

void command_stop(struct command *command)
{
    if (command->stopping || command->pid == 0)
        return;
    command->stopping = true;
    command->deadline = clock_steady() + ATTEMPT_KILL_DELAY;
    kill(-command->pid, SIGTERM);
    kill(-command->pid, SIGCONT);
}

static void capture(void *context, struct span bytes)
{
    struct command *command = context;
    struct error error;

    if (command->reason.size > 0)
        return;
    if (!limit_check(command->output_limit, spill_size(&command->captured) + (int64_t)bytes.size,
                     &error)) {
        command_condemn(command, OUTCOME_BAD, "its output is %s", error.text);
        command_stop(command);
    } else if (!spill_add(&command->captured, bytes, &error)) {
        journal_fail(command->supervisor->journal, &error);
        command_condemn(command, OUTCOME_STOPPED, "%s", error.text);
    }
}

static void judge(struct command *command)
{
    struct outcome *outcome = &command->outcome;

    outcome->status = process_shell_status(command->wait_status);
    if (command->reason.size > 0)
        return;
    outcome->kind = outcome_of_status(outcome->status);
    if (command->stopping && !command->died_alone && outcome->kind != OUTCOME_OK)
        outcome->kind = OUTCOME_STOPPED;
    if (signals_stop().number && outcome->kind == OUTCOME_UNKNOWN)
        outcome->kind = OUTCOME_STOPPED;
    if (outcome->kind != OUTCOME_OK)
        process_describe(&command->reason, command->wait_status);
}

static void finish(struct command *command)
{
    struct journal *journal = command->supervisor->journal;
    struct error error;

    streams_finish(&command->streams);
    if (command->pid != 0) {
        process_wait(command->pid);
        judge(command);
    }
    command->pid = 0;
    attempt_close(journal, &command->attempt);
    if ((command->stages &&
         !staged_collect(journal, &command->attempt.id, &command->staged, &error)) ||
        !outcome_take_output(&command->outcome, &command->captured, &error))
        journal_fail(journal, &error);
    command->outcome.reason = buffer_span(&command->reason);
    command->outcome.stderr_tail = buffer_span(&command->streams.tail);
    command->ended(command->context);
}

static int open_output(struct command *command)
{
    switch (command->output) {
    case OUTPUT_PASS:
        return STDOUT_FILENO;
    case OUTPUT_STDERR:
        return STDERR_FILENO;
    case OUTPUT_DISCARD:
        return open("/dev/null", O_WRONLY | O_CLOEXEC);
    default:
        return streams_open_out(&command->streams);
    }
}

static void spawn(struct command *command)
{
    const char **environment = command_environment(command);
    struct process_plan plan = {.argv = command->argv,
                                .environment = environment,
                                .directory = command->directory,
                                .in = command->input,
                                .out = open_output(command),
                                .err = streams_open_err(&command->streams),
                                .own_group = true,
                                .before = attempt_record,
                                .context = &command->attempt};
    struct error error;
    bool started = plan.out >= 0 && plan.err >= 0
                       ? process_start(&plan, &command->pid, &error)
                       : error_system(&error, "cannot start %s", command->argv[0]);

    if (!started) {
        command->outcome.short_of_room = errno == ENOSPC || errno == EDQUOT;
        command_condemn(command, errno == E2BIG ? OUTCOME_BAD : OUTCOME_STALLED, "%s", error.text);
    }
    if (plan.out > STDERR_FILENO)
        close(plan.out);
    file_close(&plan.err);
    free(environment);
}

void command_start(struct supervisor *supervisor, struct command *command)
{
    command->supervisor = supervisor;
    if (command->output == OUTPUT_STREAM)
        streams_init(&command->streams, &supervisor->events, command->heard, command->context);
    else
        streams_init(&command->streams, &supervisor->events, capture, command);
    command->captured.directory = journal_scratch(supervisor->journal);
    command->attempt.once = command->once;
    attempt_open(supervisor->journal, &command->attempt);
    if (command->reason.size == 0)
        spawn(command);
    if (command->pid == 0) {
        finish(command);
        return;
    }
    command->born = clock_steady();
    command->deadline = command->timeout > 0 ? command->born + command->timeout : NEVER;
    *APPEND(supervisor->commands, supervisor->count) = command;
}

/* Its group is not the terminal's, so a prompt for a password would wait for ever. */
static void notice_stop(struct command *command, int signal)
{
    if (signal != SIGTTIN && signal != SIGTTOU)
        return;
    command_condemn(command, OUTCOME_UNKNOWN, "it tried to use the terminal, which it cannot");
    command_stop(command);
}

/* It stays a zombie until `finish`, so that its number cannot become another group's. */
static void notice_exit(struct command *command)
{
    siginfo_t info = {0};

    if (waitid(P_PID, (id_t)command->pid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
        !info.si_pid)
        return;
    if (info.si_code == CLD_STOPPED) {
        notice_stop(command, info.si_status);
        return;
    }
    command->exited = true;
    command->wait_status =
        info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
    /* It did not finish, so its children are not in the background: they are still at work. */
    if (!command->stopping && info.si_code != CLD_EXITED) {
        command->died_alone = true;
        command_stop(command);
    }
}

static void meet_deadline(struct command *command)
{
    struct buffer limit = {0};

    if (command->stopping) {
        kill(-command->pid, SIGKILL);
        command->deadline = NEVER;
        return;
    }
    clock_add_duration(&limit, command->timeout);
    command->outcome.timed_out = true;
    command_condemn(command, OUTCOME_UNKNOWN, "timed out after %s", buffer_text(&limit));
    buffer_release(&limit);
    command_stop(command);
}

static void supervisor_tend(struct supervisor *supervisor, bool child_ended)
{
    for (size_t i = 0; i < supervisor->count;) {
        struct command *command = supervisor->commands[i];
        bool due = command->deadline <= clock_steady();
        if (!command->exited && (child_ended || due))
            notice_exit(command);
        if (command->exited &&
            (!command->stopping || !process_group_lives(command->pid, getsid(0), command->born))) {
            supervisor->commands[i] = supervisor->commands[--supervisor->count];
            finish(command);
            continue;
        }
        if (command->deadline <= clock_steady())
            meet_deadline(command);
        i++;
    }
}

static int64_t supervisor_deadline(const struct supervisor *supervisor)
{
    int64_t deadline = supervisor->stop_at ? supervisor->stop_at : NEVER;

    for (size_t i = 0; i < supervisor->count; i++) {
        deadline = MIN(deadline, supervisor->commands[i]->deadline);
        if (supervisor->commands[i]->exited)
            deadline = MIN(deadline, clock_steady() + LOOK_AGAIN);
    }
    return deadline;
}

void supervisor_stop(struct supervisor *supervisor, int64_t delay)
{
    int64_t stop_at = clock_steady() + delay;

    supervisor->stop_at = supervisor->stop_at ? MIN(supervisor->stop_at, stop_at) : stop_at;
}

void supervisor_wait(struct supervisor *supervisor, int64_t until)
{
    supervisor->answered = false;
    couriers_tend(supervisor);
    int64_t wake = supervisor->answered ? 0 : MIN(until, supervisor_deadline(supervisor));
    events_wait(&supervisor->events, wake == NEVER ? NEVER : wake - clock_steady());

    struct stop_signal stop = signals_stop();
    if (stop.count != supervisor->signals)
        supervisor_stop(supervisor,
                        stop.count > 1 || stop.number == SIGINT ? 0 : supervisor->grace);
    supervisor->signals = stop.count;
    if (supervisor->stop_at && clock_steady() >= supervisor->stop_at) {
        supervisor->stop_at = 0;
        for (size_t i = 0; i < supervisor->count; i++)
            command_stop(supervisor->commands[i]);
    }
    int before = supervisor->children;
    supervisor->children = signals_children();
    supervisor_tend(supervisor, supervisor->children != before);
}

void supervisor_finish(struct supervisor *supervisor)
{
    couriers_dismiss(supervisor);
    while (supervisor->count > 0)
        supervisor_wait(supervisor, NEVER);
    couriers_release(supervisor);
}

void supervisor_release(struct supervisor *supervisor)
{
    supervisor_finish(supervisor);
    events_release(&supervisor->events);
    free(supervisor->commands);
    free(supervisor->inherited);
    *supervisor = (struct supervisor){.journal = supervisor->journal, .grace = supervisor->grace};
}

void command_release(struct command *command)
{
    staged_release(&command->staged);
    spill_release(&command->captured);
    buffer_release(&command->variables);
    buffer_release(&command->streams.tail);
    buffer_release(&command->reason);
}
