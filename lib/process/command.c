#include "process/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/options.h"
#include "base/portable.h"

enum {
    READ_SIZE = 64 * 1024,
    MOST_LAST_READS = 32, /* more than a pipe holds; a background child may never stop writing */
    IN_DOUBT = 76,
    TIMED_OUT = 124,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127,
    SIGNALLED = 128,
};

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

enum outcome_kind outcome_of_status(int status)
{
    switch (status) {
    case 0:
        return OUTCOME_OK;
    case STATUS_MALFORMED:
        return OUTCOME_BAD;
    case STATUS_LATER:
        return OUTCOME_LATER;
    case CANNOT_EXECUTE:
    case NOT_FOUND:
        return OUTCOME_STALLED;
    default:
        return status == IN_DOUBT || (status > SIGNALLED && status <= SIGNALLED + 64)
                   ? OUTCOME_UNKNOWN
                   : OUTCOME_FAILED;
    }
}

int outcome_translate(struct outcome *outcome, const char *unavailable_on, const char *unknown_on)
{
    if (outcome->status == 0 || outcome->timed_out || outcome->worker_died ||
        outcome->kind != outcome_of_status(outcome->status))
        return 0;
    /* If both lists have the status, "unknown" wins, since it is the safer reading. */
    int meaning = statuses_have(unknown_on, outcome->status)       ? IN_DOUBT
                  : statuses_have(unavailable_on, outcome->status) ? STATUS_LATER
                                                                   : 0;

    if (meaning)
        outcome->kind = outcome_of_status(meaning);
    return meaning;
}

/*
 * Whether a command failed because somebody wanted it to stop, which says nothing about the work.
 */
static bool was_interrupted(const struct command *command)
{
    int signal = command->outcome.status - SIGNALLED;

    if (command->mode == COMMAND_GROUP)
        return signals_stop().number && command->outcome.kind == OUTCOME_UNKNOWN;
    return signals_stop().number || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           (command->mode == COMMAND_FOREGROUND && (signal == SIGKILL || signal == SIGQUIT));
}

static void judge(struct command *command, int status)
{
    struct outcome *outcome = &command->outcome;
    bool cut_short = command->stopping && !command->died_alone;

    command->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->status = command->signal ? SIGNALLED + command->signal : WEXITSTATUS(status);
    if (command->mode == COMMAND_FOREGROUND && outcome->timed_out)
        outcome->status = TIMED_OUT;
    /* A filter may catch the signal and exit with 0, but its output is still not whole. */
    if (command->mode == COMMAND_FILTER && cut_short)
        command_condemn(command, OUTCOME_STOPPED, "it was stopped");
    if (command->reason.size > 0 ||
        (outcome->kind = outcome_of_status(outcome->status)) == OUTCOME_OK)
        return;
    if (cut_short || was_interrupted(command))
        outcome->kind = OUTCOME_STOPPED;
    if (!command->signal)
        buffer_printf(&command->reason, "exit status %d", outcome->status);
    else if (portable_signal_name(command->signal))
        buffer_printf(&command->reason, "killed by SIG%s", portable_signal_name(command->signal));
    else
        buffer_printf(&command->reason, "killed by signal %d", command->signal);
}

static void capture(struct command *command, struct span bytes)
{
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

bool outcome_take_output(struct outcome *outcome, struct spill *captured, struct error *error)
{
    bool ok = !captured->has_file || spill_flush(captured, error);

    outcome->output =
        captured->has_file
            ? body_of_file(captured->fd, 0, captured->filed)
            : body_of((struct span){buffer_text(&captured->tail), captured->tail.size});
    return ok;
}

/*
 * Concealment is signalled by the pipe's sticky bit, which means nothing else on a pipe. Unlike a
 * line of text, the bit is in place before the secret is written, and shows in nobody's log.
 */
void command_conceal_stderr(void)
{
    struct statfs system;

    if (fstatfs(STDERR_FILENO, &system) == 0 && system.f_type == PIPEFS_MAGIC)
        fchmod(STDERR_FILENO, S_ISVTX | S_IRUSR | S_IWUSR);
}

/* If the command has concealed its stderr, this drops what was kept, and conceals ours in turn. */
static void heed_concealment(struct command *command)
{
    struct stat status;

    if (command->stderr_tail.size > 0 && fstat(command->err.fd, &status) == 0 &&
        (status.st_mode & S_ISVTX)) {
        command->stderr_tail.size = 0;
        command_conceal_stderr();
    }
}

static void keep_stderr(struct command *command, struct span bytes)
{
    struct buffer *tail = &command->stderr_tail;

    buffer_add(tail, bytes);
    buffer_drop(tail, tail->size - MIN(tail->size, (size_t)OUTCOME_MOST_STDERR));
    heed_concealment(command);
    if (command->output != OUTPUT_FILE)
        file_write(STDERR_FILENO, bytes);
}

static void close_pipe(struct command *command, struct watch *pipe)
{
    if (pipe == &command->err && pipe->fd >= 0)
        heed_concealment(command);
    events_remove(&command->supervisor->events, pipe);
    file_close(&pipe->fd);
}

void command_close_output(struct command *command)
{
    close_pipe(command, &command->out);
}

/* True if there may be more. */
static bool read_pipe(struct command *command, struct watch *pipe)
{
    /*
     * The buffer is not on the stack, where all its pages would be touched even with nothing to
     * read.
     */
    SCOPED_BUFFER bytes = {0};
    ssize_t count = pipe->fd < 0 ? 0 : file_read_some(pipe->fd, &bytes, READ_SIZE);
    struct span got = buffer_span(&bytes);

    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_pipe(command, pipe);
    else if (count > 0 && pipe == &command->err)
        keep_stderr(command, got);
    else if (count > 0 && command->output == OUTPUT_STREAM)
        command->heard(command->context, got);
    else if (count > 0)
        capture(command, got);
    return count > 0;
}

static void read_out(void *command)
{
    read_pipe(command, &((struct command *)command)->out);
}

static void read_err(void *command)
{
    read_pipe(command, &((struct command *)command)->err);
}

static void drain_pipe(struct command *command, struct watch *pipe)
{
    for (int i = 0; i < MOST_LAST_READS && read_pipe(command, pipe); i++)
        continue;
    close_pipe(command, pipe);
}

/*
 * A child that the command leaves behind keeps the pipe open. So this goes by the command's exit,
 * and does not wait for the end of the pipe.
 */
bool command_read(struct command *command, struct buffer *to, size_t most)
{
    for (bool running = true; running;) {
        if (command->pid != 0) {
            events_add(&command->supervisor->events, &command->out);
            supervisor_wait(command->supervisor, NEVER);
            events_remove(&command->supervisor->events, &command->out);
        }
        running = command->pid != 0;
        ssize_t count = command->out.fd < 0 || (command->stopping && !command->died_alone)
                            ? 0
                            : file_read_some(command->out.fd, to, most);
        if (count > 0)
            return true;
        if (count == 0)
            file_close(&command->out.fd);
    }
    return false;
}

static int reap(pid_t pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

void command_reap(struct command *command)
{
    if (!command->reaped)
        command->wait_status = reap(command->pid);
    command->reaped = true;
}

void command_read_pipes(struct command *command)
{
    for (int i = 0; i < MOST_LAST_READS && read_pipe(command, &command->err); i++)
        continue;
    for (int i = 0; command->output == OUTPUT_CAPTURE && i < MOST_LAST_READS &&
                    read_pipe(command, &command->out);
         i++)
        continue;
}

void command_finish(struct command *command)
{
    struct journal *journal = command->supervisor->journal;
    struct error error;

    if (command->output != OUTPUT_READ)
        drain_pipe(command, &command->out);
    drain_pipe(command, &command->err);
    if (command->pid != 0) {
        command_reap(command);
        judge(command, command->wait_status);
    }
    command->pid = 0;
    /*
     * Disarm the tether before closing it, so that what a filter has left in the background lives
     * on, as it would for any other command.
     */
    for (size_t i = 0; i < 2 && command->tether[i] >= 0; i++)
        fcntl(command->tether[i], F_SETFL, 0);
    file_close(&command->tether[0]);
    file_close(&command->tether[1]);
    if (command_is_recorded(command->mode))
        attempt_close(journal, &command->attempt);
    if ((command->stages &&
         !staged_collect(journal, &command->attempt.id, &command->staged, &error)) ||
        !outcome_take_output(&command->outcome, &command->captured, &error))
        journal_fail(journal, &error);
    command->outcome.reason = buffer_span(&command->reason);
    command->outcome.stderr_tail = buffer_span(&command->stderr_tail);
    if (command->ended)
        command->ended(command->context);
}

static int open_output(struct command *command)
{
    struct events *events = &command->supervisor->events;
    int fd;

    switch (command->output) {
    case OUTPUT_PASS:
        return STDOUT_FILENO;
    case OUTPUT_STDERR:
        return STDERR_FILENO;
    case OUTPUT_DISCARD:
        return open("/dev/null", O_WRONLY | O_CLOEXEC);
    case OUTPUT_FILE:
        return fcntl(command->output_file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    case OUTPUT_READ:
        fd = events_open_pipe(events, &command->out, NULL, NULL);
        events_remove(events, &command->out);
        return fd;
    default:
        return events_open_pipe(events, &command->out, read_out, command);
    }
}

/*
 * Arms one end of a filter's tether. When one end of a pipe closes, the kernel signals the owner of
 * the other end, which is here the filter's process group. Only the tool keeps the two ends, so its
 * death kills the whole group, which PR_SET_PDEATHSIG would not.
 */
static bool tie(int end)
{
    return fcntl(end, F_SETOWN, -getpid()) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

/* This runs in the child, so it may only make system calls. It returns only if it fails. */
static void become(const struct command *command, const char **environment, const int files[3])
{
    sigset_t none;

    if ((command->mode != COMMAND_FOREGROUND && setpgid(0, 0) != 0) ||
        (command->mode == COMMAND_FILTER &&
         !(tie(command->tether[0]) && tie(command->tether[1]))) ||
        (command_is_recorded(command->mode) && !attempt_record(&command->attempt)))
        return;
    for (int fd = 0; fd < 3; fd++)
        if (files[fd] != fd && dup2(files[fd], fd) < 0)
            return;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(command->argv[0], (char *const *)command->argv, (char *const *)environment);
}

/*
 * This uses vfork. posix_spawn could not record the child before its program runs, and fork would
 * copy the page tables.
 */
static bool launch(struct command *command, const char **environment, const int files[3],
                   struct error *error)
{
    volatile bool entered = false;
    volatile int number = 0;

    // NOLINTBEGIN(clang-analyzer-unix.Vfork,clang-analyzer-security.insecureAPI.vfork)
    pid_t child = vfork();
    if (child == 0) {
        if ((entered = !command->directory || chdir(command->directory) == 0))
            become(command, environment, files);
        number = errno;
        _exit(NOT_FOUND);
    }
    // NOLINTEND(clang-analyzer-unix.Vfork,clang-analyzer-security.insecureAPI.vfork)
    if (child > 0 && number == 0) {
        command->pid = child;
        return true;
    }
    if (child > 0) {
        reap(child);
        errno = number;
    }
    if (child > 0 && !entered)
        return error_system(error, "cannot start %s in %s", command->argv[0], command->directory);
    return error_system(error, "cannot start %s", command->argv[0]);
}

static void spawn(struct command *command)
{
    const char **environment = command_environment(command);
    bool in_front = command->mode == COMMAND_FOREGROUND;
    int out = open_output(command);
    int err =
        in_front && isatty(STDERR_FILENO)
            ? STDERR_FILENO
            : events_open_pipe(&command->supervisor->events, &command->err, read_err, command);
    struct error error;

    if (out < 0 || err < 0 || !signals_catch_children() ||
        (command->mode == COMMAND_FILTER && pipe2(command->tether, O_CLOEXEC) != 0))
        error_fill_system(&error, "cannot start %s", command->argv[0]);
    else
        launch(command, environment, (int[]){command->input, out, err}, &error);
    if (command->pid == 0) {
        command->start_errno = errno;
        command->outcome.short_of_room = errno == ENOSPC || errno == EDQUOT;
        if (in_front)
            command->outcome.status = error.status == STATUS_LATER ? STATUS_LATER
                                      : errno == ENOENT            ? NOT_FOUND
                                                                   : CANNOT_EXECUTE;
        command_condemn(command, errno == E2BIG && !in_front ? OUTCOME_BAD : OUTCOME_STALLED, "%s",
                        error.text);
    }
    if (out > STDERR_FILENO)
        close(out);
    if (err > STDERR_FILENO)
        close(err);
    free(environment);
}

void command_start(struct supervisor *supervisor, struct command *command)
{
    command->supervisor = supervisor;
    command->reaped = false;
    command->out.fd = command->err.fd = command->tether[0] = command->tether[1] = -1;
    if (command_is_recorded(command->mode)) {
        command->captured.directory = journal_scratch(supervisor->journal);
        command->attempt.once = command->once;
        command->attempt.in_foreground = command->mode == COMMAND_FOREGROUND;
        attempt_open(supervisor->journal, &command->attempt);
    } else if (supervisor->signals > 0 && !supervisor->stop_at) {
        command_condemn(command, OUTCOME_STOPPED, "it was stopped");
    }
    if (command->reason.size == 0)
        spawn(command);
    if (command->pid == 0) {
        command_finish(command);
        return;
    }
    command->born = clock_steady();
    command->deadline = command->timeout > 0 ? command->born + command->timeout : NEVER;
    supervisor_add(supervisor, command);
}

void command_release(struct command *command)
{
    if (command->pid != 0) {
        if (!command->reaped)
            kill(-command->pid, SIGKILL);
        command_stop(command);
        command_wait(command);
    }
    if (command->supervisor)
        file_close(&command->out.fd);
    staged_release(&command->staged);
    spill_release(&command->captured);
    buffer_release(&command->variables);
    buffer_release(&command->stderr_tail);
    buffer_release(&command->reason);
}
