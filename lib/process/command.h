/*
 * Every child of a tool is a command, run by the rules in sagabox(7), and one supervisor looks
 * after them. A command has ended only when nothing of it can still do harm. command.c starts and
 * judges one, supervisor.c waits for them and stops them, and environment.c makes their input.
 */
#pragma once

#include <sys/types.h>

#include "base/events.h"
#include "base/limit.h"
#include "base/stall.h"
#include "process/outcome.h"
#include "publish/stage.h"

/*
 * Zero it, and name the journal. This process must have called owner_enrol on that journal, unless
 * it runs only filters.
 */
struct supervisor {
    struct journal *journal;
    int64_t grace; /* how long commands may run after a stop signal; NEVER ignores the signal */
    struct events events;
    struct command **commands;
    size_t count;
    struct helper *helpers;
    int64_t stop_at;        /* when its commands are to be stopped, by clock_steady; or 0 */
    int signals, children;  /* how many stop signals and SIGCHLDs it has acted on */
    struct stall_duty duty; /* while it has commands */
    bool answered;          /* a helper's call has ended since the last wait began */
};

/*
 * The one way to wait. It sends the helpers' queued calls, waits once for an event but no later
 * than `until` by clock_steady, and ends the commands that have exited or whose time is up. After
 * a stop signal it stops them all: when `grace` has passed, or at once on SIGINT or a second one.
 */
void supervisor_wait(struct supervisor *supervisor, int64_t until);
/* Arranges to stop the commands that are still running after `delay`. */
void supervisor_stop(struct supervisor *supervisor, int64_t delay);
/* Dismisses the helpers, and waits for every command to end. */
void supervisor_finish(struct supervisor *supervisor);
/* Calls supervisor_finish, and frees the supervisor's memory. It can then be used again. */
void supervisor_release(struct supervisor *supervisor);

enum command_mode {
    /*
     * The command is a process group. Its id is recorded in its owner's token, so that a successor
     * can stop it.
     */
    COMMAND_GROUP,
    /*
     * The command is recorded too, but runs as under timeout(1): in our process group, with our
     * terminal. Stop signals are passed on to it, and it decides for itself when to end.
     */
    COMMAND_FOREGROUND,
    /*
     * The command only converts data for this process. It is a process group that the kernel kills
     * if this process dies, and it is lent the terminal if it asks for a password.
     */
    COMMAND_FILTER,
    /*
     * The command is a process group that is not recorded, since it ends by itself when its stdin
     * does.
     */
    COMMAND_SERVICE,
};

/*
 * Whether a command in this mode runs the user's work, so that a successor must be able to find it.
 */
static inline bool command_is_recorded(enum command_mode mode)
{
    return mode == COMMAND_GROUP || mode == COMMAND_FOREGROUND;
}

enum command_output {
    OUTPUT_PASS, /* to our stdout */
    OUTPUT_STDERR,
    OUTPUT_DISCARD,
    OUTPUT_CAPTURE,
    OUTPUT_STREAM, /* to `heard`, as it comes */
    OUTPUT_READ,   /* to command_read; the command waits until it is read */
    OUTPUT_FILE,   /* to `output_file`; its stderr is then only kept, and not passed on */
};

struct command {
    /* The caller zeroes the rest, and sets these. The first three are used only to start it. */
    const char *const *argv;
    const char *directory;
    int input; /* its stdin, which the caller closes */
    enum command_mode mode;
    struct buffer variables;
    bool has_trace; /* `variables` has a TRACEPARENT, which replaces any of this process */
    enum command_output output;
    enum limit output_limit;
    int output_file;
    int64_t timeout; /* or UNSET */
    bool once;
    bool stages; /* what it puts is staged, with this cause and these hops */
    int64_t cause;
    int64_t hops;
    void (*heard)(void *context, struct span bytes);
    /* Optional. command_start may call it at once, and it may release the command. */
    void (*ended)(void *context);
    void (*tend)(void *context); /* optional; called during a stall, so it must not use the box */
    void *context;

    /* These are set once the command has ended. */
    struct outcome outcome;
    struct staged staged;
    int start_errno; /* why it could not be started, or 0 */
    int signal;      /* that killed it, or 0 */

    struct supervisor *supervisor;
    struct attempt_slot attempt;
    pid_t pid; /* 0 unless it is running */
    int64_t born, deadline;
    int tether[2]; /* a filter is killed when either end of this pipe closes */
    bool exited, stopping, has_terminal;
    bool reaped; /* reaped during a stall, so `pid` may be another process's by now */
    int wait_status;
    bool died_alone; /* by a signal that we did not send */
    struct watch out, err;
    struct spill captured;
    struct buffer stderr_tail, reason;
};

/* Adds NAME=VALUE to its environment. A value with a NUL makes the attempt bad. */
void command_set(struct command *command, const char *name, struct span value);
void command_set_number(struct command *command, const char *name, int64_t value);

/* Sets the id, type and properties, and the cause and hops of what it publishes. */
void command_set_message(struct command *command, const struct message *message, int64_t ref);

/*
 * Decides the outcome of a command that has not ended. If it is called again, the first call
 * stands.
 */
PRINTF(3, 4)
void command_condemn(struct command *command, enum outcome_kind kind, const char *format, ...);

/*
 * Makes a file to be a command's stdin, or gives -1. Unlike a pipe, a file stays whole if this
 * process dies.
 */
int command_input_file(struct supervisor *supervisor, int64_t size, struct error *error);
int command_input(struct supervisor *supervisor, const struct body *body, struct error *error);

/* Appends a newline to such a file of `size` bytes, unless it ends in one. */
bool command_end_line(int input, int64_t size, struct error *error);
/* Condemns a command whose input could not be made. */
void command_lack_input(struct command *command, const struct error *error);

void command_start(struct supervisor *supervisor, struct command *command);

/* Waits until it has ended. */
void command_wait(struct command *command);

/* Appends up to `most` bytes of its output. False once it has ended and there are no more. */
bool command_read(struct command *command, struct buffer *to, size_t most);

/* Stops reading a command's stdout, so that the command sees a broken pipe. */
void command_close_output(struct command *command);

/*
 * Sends TERM, and later KILL. The outcome is OUTCOME_STOPPED, unless command_condemn has decided
 * it, or the command exits by itself.
 */
void command_stop(struct command *command);

/*
 * Frees a command, and removes what it staged. The command must not be running, unless it is a
 * filter, which is then killed.
 */
void command_release(struct command *command);

/* Tells each tool that our stderr passes through to keep none of it, since it may have a secret. */
void command_conceal_stderr(void);

/* Whether this process is running as a command of another sagabox tool. */
bool command_is_ours(void);

/* The rest is for this folder. The caller frees the environment. */
const char **command_environment(struct command *command);
void command_finish(struct command *command);
void command_reap(struct command *command);
void command_read_pipes(struct command *command); /* only the pipes that call no callback */
void supervisor_add(struct supervisor *supervisor, struct command *command);
