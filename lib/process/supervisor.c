/* Waiting for commands, and stopping them. command.h describes it. */
#include "base/clock.h"
#include "base/file.h"
#include "process/helper.h"
#include "process/orphans.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_AGAIN = 10 }; /* poll this often: no signal says when a command's last process goes */

/*
 * Sends a signal, which may be 0, to all of a command's processes. With 0, false if none is alive.
 */
static bool send_signal(const struct command *command, int signal)
{
    bool in_front = command->mode == COMMAND_FOREGROUND;

    if (command->reaped)
        return false;
    if (!in_front && signal)
        return kill(-command->pid, signal) == 0;
    return family_signal(&(struct family){command->pid, getsid(0), command->born,
                                          in_front ? command->attempt.id.owner : 0},
                         signal);
}

void command_stop(struct command *command)
{
    /*
     * An interrupted script may have left a scope that is still cleaning up, so it gets more time.
     */
    bool patient =
        command->mode == COMMAND_FOREGROUND && command->died_alone && signals_stop().number;

    if (command->stopping || command->pid == 0 || command->reaped)
        return;
    command->stopping = true;
    command->deadline = clock_steady() + (patient ? ATTEMPT_GRACE : ATTEMPT_KILL_DELAY);
    send_signal(command, SIGTERM);
    send_signal(command, SIGCONT);
}

static bool move_terminal(pid_t from, pid_t to)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    void (*before)(int) = signal(SIGTTOU, SIG_IGN);
    bool moved = tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;

    signal(SIGTTOU, before);
    file_close(&terminal);
    return moved;
}

/*
 * Handles a command that a signal has stopped. A background group stops when it prompts for a
 * password, and would wait for ever. A filter is lent the terminal, and any other such command is
 * ended.
 */
static void notice_stop(struct command *command, int signal)
{
    bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
    bool is_filter = command->mode == COMMAND_FILTER;

    if (is_filter && wants_terminal && move_terminal(getpgrp(), command->pid))
        command->has_terminal = true;
    /*
     * A filter that has the terminal is continued after Ctrl-Z too, since nobody else would do it.
     */
    if (command->has_terminal) {
        send_signal(command, SIGCONT);
    } else if (wants_terminal && command->mode != COMMAND_FOREGROUND) {
        command_condemn(command, is_filter ? OUTCOME_STALLED : OUTCOME_UNKNOWN,
                        "it tried to use the terminal, which it cannot");
        command_stop(command);
    }
}

/* The command stays a zombie until command_finish, so that its id cannot become another group's. */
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
    /* The filter had the terminal, so Ctrl-C reached only the filter. It was meant for us too. */
    if (command->has_terminal && move_terminal(command->pid, getpgrp()) &&
        info.si_code == CLD_KILLED && info.si_status == SIGINT)
        kill(0, SIGINT);
    /*
     * The command was killed before it finished. Its children are then still at work, and were not
     * left in the background on purpose, so they are stopped too.
     */
    if (!command->stopping && info.si_code != CLD_EXITED) {
        command->died_alone = true;
        command_stop(command);
    }
}

static void meet_deadline(struct command *command)
{
    SCOPED_BUFFER limit = {0};

    if (command->stopping) {
        send_signal(command, SIGKILL);
        command->deadline = clock_steady() + LOOK_AGAIN;
        return;
    }
    clock_add_duration(&limit, command->timeout);
    command->outcome.timed_out = true;
    command_condemn(command, OUTCOME_UNKNOWN, "timed out after %s", buffer_text(&limit));
    command_stop(command);
}

/* True once the command has no process left that must be waited for. */
static bool is_over(struct command *command, bool has_news)
{
    if (!command->exited && (has_news || command->deadline <= clock_steady()))
        notice_exit(command);
    if (command->exited && (!command->stopping || !send_signal(command, 0)))
        return true;
    if (command->deadline <= clock_steady())
        meet_deadline(command);
    return false;
}

static void check_commands(struct supervisor *supervisor)
{
    int before = supervisor->children;

    supervisor->children = signals_children();
    for (size_t i = 0; i < supervisor->count;) {
        struct command *command = supervisor->commands[i];
        if (!is_over(command, supervisor->children != before)) {
            i++;
            continue;
        }
        supervisor->commands[i] = supervisor->commands[--supervisor->count];
        if (supervisor->count == 0)
            stall_remove_duty(&supervisor->duty);
        command_finish(command);
    }
}

void supervisor_stop(struct supervisor *supervisor, int64_t delay)
{
    int64_t stop_at = clock_steady() + delay;

    supervisor->stop_at = supervisor->stop_at ? MIN(supervisor->stop_at, stop_at) : stop_at;
}

static bool has_new_signal(const struct supervisor *supervisor, struct stop_signal stop)
{
    return stop.count != supervisor->signals && supervisor->grace != NEVER;
}

static void check_signals(struct supervisor *supervisor)
{
    struct stop_signal stop = signals_stop();
    bool is_new = has_new_signal(supervisor, stop);

    if (is_new) {
        supervisor->signals = stop.count;
        supervisor_stop(supervisor,
                        stop.count > 1 || stop.number == SIGINT ? 0 : supervisor->grace);
    }
    bool due = supervisor->stop_at && clock_steady() >= supervisor->stop_at;
    if (due)
        supervisor->stop_at = 0;
    for (size_t i = 0; (is_new || due) && i < supervisor->count; i++) {
        struct command *command = supervisor->commands[i];
        if (command->mode != COMMAND_FOREGROUND && due)
            command_stop(command);
        /* A signal that was typed at the terminal has reached the command already. */
        else if (command->mode == COMMAND_FOREGROUND && is_new && !stop.typed)
            send_signal(command, stop.number);
    }
}

/*
 * During a stall, commands are timed and stopped as usual. Their `ended` callbacks are left until
 * the next supervisor_wait.
 */
static void tend(void *context)
{
    struct supervisor *supervisor = context;

    check_signals(supervisor);
    for (size_t i = 0; i < supervisor->count; i++) {
        struct command *command = supervisor->commands[i];
        command_read_pipes(command);
        if (command->tend)
            command->tend(command->context);
        if (is_over(command, true))
            command_reap(command);
    }
}

void supervisor_add(struct supervisor *supervisor, struct command *command)
{
    if (supervisor->count == 0) {
        supervisor->duty = (struct stall_duty){tend, supervisor, NULL};
        stall_add_duty(&supervisor->duty);
    }
    *APPEND(supervisor->commands, supervisor->count) = command;
}

/*
 * Gives 0 if a signal is still to be acted on, since another supervisor may have taken its wake-up.
 */
static int64_t next_deadline(const struct supervisor *supervisor)
{
    int64_t deadline = supervisor->stop_at ? supervisor->stop_at : NEVER;

    if (supervisor->answered || supervisor->children != signals_children() ||
        has_new_signal(supervisor, signals_stop()))
        return 0;
    for (size_t i = 0; i < supervisor->count; i++) {
        deadline = MIN(deadline, supervisor->commands[i]->deadline);
        if (supervisor->commands[i]->exited)
            deadline = MIN(deadline, clock_steady() + LOOK_AGAIN);
    }
    return deadline;
}

void supervisor_wait(struct supervisor *supervisor, int64_t until)
{
    supervisor->answered = false;
    helpers_send(supervisor);
    int64_t wake = next_deadline(supervisor);
    wake = MIN(wake, until);
    events_wait(&supervisor->events, wake == NEVER ? NEVER : wake - clock_steady());
    check_signals(supervisor);
    check_commands(supervisor);
}

void command_wait(struct command *command)
{
    while (command->pid != 0)
        supervisor_wait(command->supervisor, NEVER);
}

void supervisor_finish(struct supervisor *supervisor)
{
    /* A command that ends now may yet lead to a call, which starts its helper again. */
    while (supervisor->count > 0) {
        helpers_dismiss(supervisor);
        supervisor_wait(supervisor, NEVER);
    }
    helpers_release(supervisor);
}

void supervisor_release(struct supervisor *supervisor)
{
    supervisor_finish(supervisor);
    events_release(&supervisor->events);
    free(supervisor->commands);
    *supervisor = (struct supervisor){.journal = supervisor->journal, .grace = supervisor->grace};
}
