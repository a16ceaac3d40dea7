/*
 * usage: disrupt FAULT N COMMAND [FAULT N COMMAND]...
 *
 * Runs each command in bash, until all its descendants have ended, and brings about its fault at
 * the Nth call that the programs in the folders of $BUILD make of the kinds that the fault counts.
 * The current directory is the disk. The file $CALLS gets a line for each of their calls and exits,
 * and one for each fault. $OMIT is a glob: a call whose "NAME PATH" matches it succeeds without
 * being made.
 */
#include "call.h"
#include "platter.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/span.h"

#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BROKEN = 2,
    CHANGES = CALL_GROWS | CALL_SHRINKS | CALL_SYNCS,
    ALL = CHANGES | CALL_LOCKS | CALL_SPAWNS,
    MOST_HELD_MICROSECONDS = 200000,
    LARGEST_FILLED = 64 << 20,
};

enum effect {
    KILL,
    RACE, /* the caller stands still while the same command runs again, as far as that can get */
    CUT,  /* if there are too few calls, this and the next come at the end */
    CUT_BYTES,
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
    {"cut", CHANGES | CALL_SPAWNS, CUT, 0},
    {"cut-at-sync", CALL_SYNCS, CUT, 0},
    {"cut-bytes", CALL_SYNCS, CUT_BYTES, 0},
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
    int filler;
    struct tracee *tracees;
    size_t tracee_count;
};

static const char *build, *omit;
static char disk[PATH_MAX];
static FILE *calls;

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

static void hold(struct step *step, pid_t pid)
{
    step->held = pid;
    step->rival = start(step->command);
    setitimer(ITIMER_REAL,
              &(struct itimerval){{0, MOST_HELD_MICROSECONDS}, {0, MOST_HELD_MICROSECONDS}}, NULL);
}

static void let_go(struct step *step)
{
    if (step->held)
        ptrace(PTRACE_CONT, step->held, 0L, 0L);
    step->held = 0;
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
    case CUT:
    case CUT_BYTES:
        step->is_dark = true;
        for (size_t i = 0; i < step->tracee_count; i++)
            kill(step->tracees[i].pid, SIGKILL);
        break;
    case FAIL:
    case FAIL_ON:
        if (call->kind == CALL_SYNCS)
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

static bool must_wait(const struct call *call)
{
    if (strcmp(call->name, "flock") != 0 || call->arguments[1] != LOCK_EX)
        return false;
    int fd = open(call->link, O_RDONLY);
    bool taken = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;
    file_close(&fd);
    return taken;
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
    if (step->held && must_wait(call))
        let_go(step);
    if (tool && step->n > 0 && (call->kind & fault->counts) && (on_disk || fault->effect < FAIL) &&
        (++step->count == step->n || (step->count > step->n && fault->effect == FAIL_ON)))
        return strike(step, call);
    if (on_disk && call->kind == CALL_SYNCS)
        platter_sync(call->link);
    if (on_disk && strcmp(call->name, "pwrite64") == 0)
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
            let_go(step);
        else if (WIFSTOPPED(status))
            attend(step, pid, status);
        else
            bury(step, pid, status);
    }
    if (step->fault->effect == CUT || step->fault->effect == CUT_BYTES)
        platter_cut_power(step->fault->effect == CUT_BYTES);
    file_close(&step->filler);
    free(step->tracees);
}

static void wake(int signal)
{
    (void)signal;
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
    platter_init(disk);
    for (char **words = arguments + 1; *words; words += 3) {
        struct step step = {faults, .command = words[2], .filler = -1};
        while (step.fault < faults + COUNT_OF(faults) && strcmp(step.fault->name, words[0]) != 0)
            step.fault++;
        if (step.fault == faults + COUNT_OF(faults) || !span_to_count(span_of(words[1]), &step.n))
            errx(BROKEN, "%s %s: no such fault", words[0], words[1]);
        run(&step);
    }
    fclose(calls);
    return 0;
}
