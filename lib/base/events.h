/* Waiting for descriptors and signals. A zeroed `struct events` watches nothing. */
#pragma once

#include "base/error.h"

struct watch {
    int fd;
    bool for_writing;
    void (*ready)(void *context); /* may be NULL, and may add and remove watches */
    void *context;
};

struct events {
    struct watch **watches;
    size_t count;
    struct pollfd *polled;
};

/*
 * The caller still owns a watch that it has added, and must not move it in memory. Removing a watch
 * twice does nothing.
 */
void events_add(struct events *events, struct watch *watch);
void events_remove(struct events *events, const struct watch *watch);
void events_release(struct events *events);

/* Makes a pipe and watches its reading end, which never blocks. Gives the other end, or -1. */
int events_open_pipe(struct events *events, struct watch *watch, void (*ready)(void *),
                     void *context);

/* Waits for at most `timeout`, which may be NEVER, and calls the watches that are ready. */
void events_wait(struct events *events, int64_t timeout);

/* The request to stop. It stays set once it has come, so any number of readers see it. */
struct stop_signal {
    int number; /* the latest of SIGTERM, SIGINT and SIGHUP, or 0 */
    int count;  /* how many have come */
    bool typed; /* it came from the terminal, so the whole process group has it */
};

/*
 * From now on the stop signals and SIGCHLD are noted, and make events_wait return. If the process
 * is still alive `patience` after the first stop signal, an alarm kills it, since it may be stuck
 * in a write. A `patience` of 0 means no limit.
 */
bool signals_catch(int64_t patience, struct error *error);
struct stop_signal signals_stop(void);

/*
 * These are for supervisors. The first catches only SIGCHLD; the second gives how many have come.
 */
bool signals_catch_children(void);
int signals_children(void);

/* Dies of SIGINT if that is the signal: a shell stops its own loop only if its child does so. */
void signals_pass_interrupt(int number);
