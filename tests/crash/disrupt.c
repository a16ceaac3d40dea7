/*
 * usage: disrupt FAULT N COMMAND [FAULT N COMMAND]...
 *
 * Runs each command in bash, until all its descendants have ended, and brings about its fault at
 * the Nth call that the programs in the folders of $BUILD make of the kinds that the fault counts.
 * The current directory is the disk. The file $CALLS gets a line for each of their calls and exits,
 * and one for each fault. $OMIT is a glob: a call whose "NAME PATH" matches it succeeds without
 * being made. $TEAR seeds a torn write. $PATIENCE is how many milliseconds a rival may sleep before
 * it is taken to be waiting for the process that stands still.
 */
#include "call.h"
#include "platter.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BROKEN = 2,
    CHANGES = CALL_GROWS | CALL_SHRINKS | CALL_SYNCS,
    ALL = CHANGES | CALL_LOCKS | CALL_SPAWNS | CALL_SENDS,
    TICK_MICROSECONDS = 1000,
    LARGEST_FILLED = 64 << 20,
};

enum effect {
    KILL,
    RACE, /* the caller stands still while the same command runs again, as far as that can get */
    HANG_UP,
    CUT, /* if there are too few calls, this and the next two come at the end */
    CUT_BYTES,
    TEAR,
    FAIL, /* from here on, only calls on the disk count */
    FAIL_ON,
    FILL, /* the disk, which must be a small one, is really full until the command has ended */
};

static const struct fault {
    const char *name;
    unsigned counts;
    enum effect effect;
    int number;
} faults[] = {
    {"kill", ALL, KILL, 0},
    {"kill-at-sync", CALL_SYNCS, KILL, 0},
    {"race", ALL, RACE, 0},
    {"hangup", CALL_SENDS | CALL_RECEIVES, HANG_UP, ECONNRESET},
    {"cut", CHANGES | CALL_SPAWNS | CALL_SENDS, CUT, 0},
    {"cut-at-sync", CALL_SYNCS, CUT, 0},
    {"cut-bytes", CALL_SYNCS, CUT_BYTES, 0},
    {"torn", CALL_SYNCS, TEAR, 0},
    {"enospc", CALL_GROWS | CALL_SYNCS, FAIL, ENOSPC},
    {"full", CALL_GROWS, FAIL_ON, ENOSPC},
    {"fill", CALL_GROWS, FILL, 0},
    {"eio", CHANGES, FAIL, EIO},
    {"eio-at-sync", CALL_SYNCS, FAIL, EIO},
};

struct tracee {
    pid_t pid;
    bool is_tool; /* as of its last call */
};

struct step {
    const struct fault *fault;
    int64_t n;
    const char *command;
    int64_t count;
    bool is_dark; /* the power has failed */
    pid_t held, rival;
    int64_t idle_ticks;
    int filler;
    struct tracee *tracees;
    size_t tracee_count;
};

static const char *build, *omit;
static char disk[PATH_MAX];
static FILE *calls;
static int64_t patience;
static bool has_platter; /* only a power cut needs one */

static bool cuts_power(const struct fault *fault)
{
    return fault->effect >= CUT && fault->effect <= TEAR;
}

static pid_t start(const char *command)
{
    enum {
        OPTIONS = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                  PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL
    };
    pid_t pid = fork();
    int status;

    if (pid == 0) {
        if (raise(SIGSTOP) == 0 && calls_trap())
            execlp("bash", "bash", "-c", command, NULL);
        _exit(BROKEN);
    }
    if (pid < 0 || waitpid(pid, &status, WUNTRACED) < 0 ||
        ptrace(PTRACE_SEIZE, pid, 0L, (long)OPTIONS) != 0 || kill(pid, SIGCONT) != 0)
        err(BROKEN, "cannot trace");
    return pid;
}

static struct tracee *tracee_of(struct step *step, pid_t pid)
{
    for (size_t i = 0; i < step->tracee_count; i++)
        if (step->tracees[i].pid == pid)
            return &step->tracees[i];
    struct tracee *tracee = APPEND(step->tracees, step->tracee_count);
    *tracee = (struct tracee){pid, false};
    return tracee;
}

static bool is_tool(pid_t pid)
{
    char link[32], path[PATH_MAX];

    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t size = readlink(link, path, sizeof path);
    struct span program = {path, (size_t)MAX(size, 0)};
    return span_starts(program, span_of(build)) &&
           span_has(span_after(program, strlen(build) + 1), '/');
}

static void tick_every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void hold(struct step *step, pid_t pid)
{
    step->held = pid;
    step->rival = start(step->command);
    tick_every(TICK_MICROSECONDS);
}

static void let_go(struct step *step)
{
    if (step->held)
        ptrace(PTRACE_CONT, step->held, 0L, 0L);
    step->held = 0;
    tick_every(0);
}

static bool is_running(pid_t pid)
{
    char path[32], line[64] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY);
    bool running = fd >= 0 && read(fd, line, sizeof line - 1) > 0 && strstr(line, ") R ");
    file_close(&fd);
    return running;
}

static void tick(struct step *step)
{
    for (size_t i = 0; i < step->tracee_count; i++)
        if (is_running(step->tracees[i].pid))
            return;
    if (++step->idle_ticks > patience)
        let_go(step);
}

static void fill_disk(struct step *step)
{
    struct statvfs room;

    step->filler = file_temporary(disk);
    if (step->filler < 0 || fstatvfs(step->filler, &room) != 0 ||
        room.f_blocks * room.f_frsize > LARGEST_FILLED ||
        (room.f_bavail > 0 &&
         fallocate(step->filler, 0, 0, (off_t)(room.f_bavail * room.f_frsize)) != 0))
        errx(BROKEN, "cannot fill %s", disk);
}

/* Whether the process is to go on, here and in meet. */
static bool strike(struct step *step, const struct call *call)
{
    fprintf(calls, "%d fault %s at %s %s\n", call->pid, step->fault->name, call->name, call->path);
    switch (step->fault->effect) {
    case KILL:
        kill(call->pid, SIGKILL);
        break;
    case RACE:
        hold(step, call->pid);
        break;
    case HANG_UP:
        call_hang_up(call);
        call_replace(call, step->fault->number);
        return true;
    case CUT:
    case CUT_BYTES:
    case TEAR:
        step->is_dark = true;
        for (size_t i = 0; i < step->tracee_count; i++)
            kill(step->tracees[i].pid, SIGKILL);
        break;
    case FAIL:
    case FAIL_ON:
        if (has_platter && call->kind == CALL_SYNCS)
            platter_fail_sync(call->link);
        call_replace(call, step->fault->number);
        return true;
    case FILL:
        fill_disk(step);
        return true;
    }
    return false;
}

static bool is_omitted(const struct call *call)
{
    char line[PATH_MAX + 32];

    snprintf(line, sizeof line, "%s %s", call->name, call->path);
    return omit && fnmatch(omit, line, FNM_EXTMATCH) == 0;
}

static bool meet(struct step *step, const struct call *call)
{
    const struct fault *fault = step->fault;
    bool on_disk = span_starts(span_of(call->path), span_of(disk));
    bool tool = is_tool(call->pid);

    tracee_of(step, call->pid)->is_tool = tool && strcmp(call->name, "execve") != 0;
    if (tool && is_omitted(call)) {
        call_replace(call, 0);
        return true;
    }
    if (tool)
        fprintf(calls, "%d %s %d %s\n", call->pid, call->name, (int)call->arguments[1], call->path);
    if (tool && step->n > 0 && (call->kind & fault->counts) && (on_disk || fault->effect < FAIL) &&
        (++step->count == step->n || (step->count > step->n && fault->effect == FAIL_ON)))
        return strike(step, call);
    if (has_platter && on_disk && call->kind == CALL_SYNCS)
        platter_sync(call->link);
    if (has_platter && on_disk && strcmp(call->name, "pwrite64") == 0)
        platter_note_write(call->link, call->arguments[3], call->arguments[2]);
    return true;
}

static void bury(struct step *step, pid_t pid, int status)
{
    struct tracee *tracee = tracee_of(step, pid);

    if (tracee->is_tool)
        fprintf(calls, "%d exit %d\n", pid,
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    *tracee = step->tracees[--step->tracee_count];
    if (pid == step->rival)
        let_go(step);
}

static void attend(struct step *step, pid_t pid, int status)
{
    int event = status >> 16;
    struct call call;

    tracee_of(step, pid);
    if (step->is_dark)
        kill(pid, SIGKILL);
    else if (event != PTRACE_EVENT_SECCOMP || (call_read(pid, &call) && meet(step, &call)))
        ptrace(PTRACE_CONT, pid, 0L, event ? 0L : (long)WSTOPSIG(status));
}

static void run(struct step *step)
{
    start(step->command);
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, __WALL);
        if (pid < 0 && errno != EINTR)
            break;
        if (pid < 0)
            tick(step);
        else if (WIFSTOPPED(status))
            attend(step, pid, status);
        else
            bury(step, pid, status);
    }
    if (step->fault->effect == TEAR)
        platter_tear();
    if (step->fault->effect == TEAR || step->fault->effect == CUT_BYTES)
        platter_keep_names();
    if (cuts_power(step->fault))
        platter_cut_power();
    file_close(&step->filler);
    free(step->tracees);
}

static void wake(int signal)
{
    (void)signal;
}

static const struct fault *fault_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (strcmp(faults[i].name, name) == 0)
            return &faults[i];
    errx(BROKEN, "%s: no such fault", name);
}

static int64_t number_of(const char *text)
{
    int64_t number = 0;

    if (text && !span_to_count(span_of(text), &number))
        errx(BROKEN, "%s: not a number", text);
    return number;
}

int main(int count, char **arguments)
{
    const char *log = getenv("CALLS");

    build = getenv("BUILD");
    omit = getenv("OMIT");
    if (count % 3 != 1 || !build || !log)
        errx(BROKEN, "usage: BUILD=DIR CALLS=FILE disrupt FAULT N COMMAND [FAULT N COMMAND]...");
    if (!getcwd(disk, sizeof disk) || !(calls = fopen(log, "we")))
        err(BROKEN, "%s", log);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL);
    patience = number_of(getenv("PATIENCE"));
    srandom((unsigned)number_of(getenv("TEAR")));
    for (char **words = arguments + 1; *words; words += 3)
        has_platter |= cuts_power(fault_named(words[0]));
    if (has_platter)
        platter_init(disk);
    for (char **words = arguments + 1; *words; words += 3) {
        struct step step = {fault_named(words[0]), number_of(words[1]), words[2], .filler = -1};
        run(&step);
    }
    fclose(calls);
    return 0;
}
