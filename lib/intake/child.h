/* A program that reads a file, and whose output is read here as it comes. */
#pragma once

#include "base/process.h"

struct child {
    pid_t pid; /* 0 once it has been waited for */
    int output;
};

/* The plan's `out` is set here. */
bool child_start(struct child *child, struct process_plan plan, struct error *error);

/* Whether child_wait would return at once. */
bool child_has_ended(const struct child *child);

/* Waits for it, once its output has ended. Gives its status as waitpid does. */
int child_wait(struct child *child);

/* Kills it, unless it has been waited for. */
void child_close(struct child *child);
