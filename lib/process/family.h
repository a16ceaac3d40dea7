/*
 * The processes of a command that shares its caller's process group, as one must that is to have
 * the terminal and Ctrl-C. They are its own process, all that have inherited a mark in their
 * environment, and the descendants of those; but never this process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct family {
    pid_t head;
    int64_t born; /* no earlier than the head, by clock_steady */
    int64_t mark;
};

/* The environment's entry for a mark, as NAME=VALUE. */
struct family_mark {
    char text[48];
};

struct family_mark family_mark(int64_t mark);

/* Sends them all a signal, which may be 0. False if none lives. */
bool family_signal(const struct family *family, int signal);
