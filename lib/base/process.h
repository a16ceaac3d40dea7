/* Starting programs, and watching process groups. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct process_plan {
    const char *const *argv;        /* its first word is looked up in PATH */
    const char *const *environment; /* NULL: this process's */
    const char *directory;          /* NULL: this process's */
    int in, out, err;               /* what becomes 0, 1 and 2; each may be that number itself */
    bool own_group;
    /* Runs in the child, just before the program. It may only make system calls. */
    bool (*before)(const void *context);
    const void *context;
};

/* The program gets no blocked signals, and the usual SIGPIPE. On failure errno says why. */
bool process_start(const struct process_plan *plan, pid_t *pid, struct error *error);

/* Waits for a child, and gives its status as waitpid does. */
int process_wait(pid_t pid);

/* Appends "exit status 3" or "killed by SIGSEGV". */
void process_describe(struct buffer *to, int status);

/* The status as a shell would show it in $?. */
int process_shell_status(int status);

/*
 * Whether a process group that was made in `session`, no later than `born` by clock_steady, has a
 * member that is not a zombie. Those two tell it from a later group with the same number.
 */
bool process_group_lives(pid_t group, pid_t session, int64_t born);

struct process_facts {
    bool zombie;
    int64_t parent, group, session;
    int64_t born; /* by clock_steady, rounded down */
};

/* `proc` is /proc, open. False if the process has gone. */
bool process_read_facts(int proc, const char *pid, struct process_facts *facts);

/* Tells apart the times and places in which a process id means the same process. */
uint64_t process_realm(void);

int64_t process_count_cpus(void);

/* A file in memory, close-on-exec. */
int process_memory_file(void);
