/*
 * A stall is a wait that cannot return to the loop, because it is in the middle of a transaction:
 * for the box's write lock, or for its server. Whoever waits calls stall_continue every STALL_TICK,
 * so that running commands are still supervised and a stop signal is still obeyed.
 */
#pragma once

#include "base/error.h"

enum { STALL_TICK = 100 };

/* Zero it before each wait. The times are by clock_steady. */
struct stall {
    int64_t began;
    int64_t signalled; /* when it first saw a stop signal */
    bool told;
};

/* Something that needs looking after during a stall. It stays where it is until it is removed. */
struct stall_duty {
    void (*tend)(void *context); /* must not use the box */
    void *context;
    struct stall_duty *next;
};

/* Adding one twice, or removing one that is not there, does nothing. */
void stall_add_duty(struct stall_duty *duty);
void stall_remove_duty(const struct stall_duty *duty);

/* Runs every duty. False if a stop signal has come and the caller should give up the wait. */
bool stall_continue(struct stall *stall);

int64_t stall_length(const struct stall *stall);

/* True just once, when the stall has lasted long enough that the user should be told. */
bool stall_is_news(struct stall *stall);

/* A patient process, such as one run with --follow, waits for a lock however long that takes. */
void stall_set_patient(bool patient);
bool stall_is_patient(void);
