/* mbox-put --ask: after each commit, waits for the answers to its messages and prints them. */
#pragma once

#include "intake/intake.h"

struct asking {
    /* Set by the caller, who zeroes the rest. */
    struct intake *intake; /* its status is raised if a question gets no answer */
    bool several;          /* there may be more than one question, so each answer takes a line */

    int64_t deadline; /* for the questions of the last commit, by clock_steady */
    bool has_given_up;
};

/*
 * Makes the intake's messages questions. This takes over `published` and `context` in the intake's
 * loop.
 */
void asking_join(struct asking *asking);
