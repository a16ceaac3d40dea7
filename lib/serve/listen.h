/* The sockets that mbox-serve listens on: those that it is told to make, or those of systemd. */
#pragma once

#include "base/events.h"
#include "base/options.h"

struct listener {
    struct watch watch;
    const char *name; /* HOST:PORT with numbers, or unix:PATH */
    const char *path; /* of a Unix socket that this process has made, or NULL */
    bool is_ready;    /* a connection may be waiting */
};

/* Zero it. */
struct listeners {
    struct listener *items;
    size_t count;
};

/*
 * Listens on each address, which is HOST:PORT or unix:PATH; and takes any sockets that
 * systemd has passed. With `local_only`, one that another host could reach is STATUS_USAGE.
 */
bool listeners_open(struct listeners *listeners, struct words addresses, bool local_only,
                    struct arena *arena, struct error *error);

/* Call it after a failed listeners_open too. A second call does nothing. */
void listeners_close(struct listeners *listeners);
