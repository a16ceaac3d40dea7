/*
 * Commands, run by the rules in sagabox(7). Each is a process group, is recorded with its owner
 * before it runs, and has ended only when nothing of it can still do harm.
 */
#pragma once

#include "base/events.h"
#include "base/limit.h"
#include "base/spill.h"
#include "process/outcome.h"
#include "process/streams.h"
#include "publish/stage.h"

#include <sys/types.h>

/* The commands of this process. Zero it, and name the journal, whose owner it must be. */
struct supervisor {
    struct journal *journal;
    struct events events;
    struct command **commands;
    size_t count;
    struct courier *couriers;
    const char **inherited; /* the environment, less what is set for each command */
    size_t inherited_count;
    int64_t grace;   /* how long its commands may go on after SIGTERM or SIGHUP */
    int64_t stop_at; /* when they are to be stopped, by clock_steady; or 0 */
    int signals;     /* how many stop signals it has acted on */
    int children;    /* and how many SIGCHLDs */
    bool answered;   /* a helper's call has ended since the last wait began */
};

/*
 * The one way to wait. It sends the helpers' queued calls, waits once for an event but no later
 * than `until` by clock_steady, and ends the commands that have exited or whose time is up. After
 * a stop signal it stops them all: when `grace` has passed, or at once on SIGINT or a second one.
 */
void supervisor_wait(struct supervisor *supervisor, int64_t until);
/* Has the commands that are running `delay` from now stopped. */
void supervisor_stop(struct supervisor *supervisor, int64_t delay);
/* Dismisses the helpers, and waits for every command to end. */
void supervisor_finish(struct supervisor *supervisor);
/* Does that too. The supervisor can then be used again. */
void supervisor_release(struct supervisor *supervisor);

enum command_output {
    OUTPUT_PASS, /* to our stdout */
    OUTPUT_STDERR,
    OUTPUT_DISCARD,
    OUTPUT_CAPTURE,
    OUTPUT_STREAM, /* to `heard`, as it comes */
};

struct command {
    /* The caller zeroes the rest, and sets these. The first three are used only to start it. */
    const char *const *argv;
    const char *directory;
    int input; /* its stdin, which the caller closes */
    struct buffer variables;
    enum command_output output;
    enum limit output_limit;
    int64_t timeout; /* or UNSET */
    bool once;
    bool stages; /* what it puts is staged, with this cause and these hops */
    int64_t cause;
    int64_t hops;
    void (*heard)(void *context, struct span bytes);
    void (*ended)(void *context); /* may be called by command_start, and may release it */
    void *context;

    /* Once it has ended. */
    struct outcome outcome;
    struct staged staged;

    struct supervisor *supervisor;
    struct attempt_slot attempt;
    pid_t pid;
    int64_t born;
    int64_t deadline;
    bool exited;
    bool stopping;
    bool died_alone; /* by a signal that we did not send */
    int wait_status;
    struct streams streams;
    struct spill captured;
    struct buffer reason;
};

/* Adds NAME=VALUE to its environment. A value with a NUL makes the attempt bad. */
void command_set(struct command *command, const char *name, struct span value);
void command_set_number(struct command *command, const char *name, int64_t value);

/* Sets the id, type and properties, and the cause and hops of what it publishes. */
void command_set_message(struct command *command, const struct message *message, int64_t ref);

/* Decides the outcome of a command that has not ended; the first reason stands. */
PRINTF(3, 4)
void command_condemn(struct command *command, enum outcome_kind kind, const char *format, ...);

/* A file to be a command's stdin: unlike a pipe, it stays whole if this process dies. Or -1. */
int command_input_file(struct supervisor *supervisor, int64_t size, struct error *error);
int command_input(struct supervisor *supervisor, const struct body *body, struct error *error);

/* Condemns a command whose input could not be made. */
void command_lack_input(struct command *command, const struct error *error);

void command_start(struct supervisor *supervisor, struct command *command);

/* Sends TERM, and later KILL. It is OUTCOME_STOPPED unless it is condemned, or exits by itself. */
void command_stop(struct command *command);

/* For one that has ended, or was never started. What it staged is removed. */
void command_release(struct command *command);

/* Whether another tool runs this process. */
bool command_is_ours(void);

/* For command.c: the whole environment, which the caller frees. */
const char **command_environment(struct command *command);
