/* The consumer of flows: it activates instances, and keeps those that have something to do. */
#pragma once

#include "flow/language/file.h"
#include "flow/run/program.h"
#include "loop/admission.h"
#include "loop/loop.h"
#include "publish/answering.h"

/* What the instances of one process share. */
struct engine {
    struct journal *journal;
    struct loop *loop; /* NULL where instances are only looked at, or ended */
    struct programs programs;
    /* The one runner that tends the workers, which all runners share. */
    const struct consumer *tender;
    int64_t jobs;    /* the most commands at once */
    int64_t running; /* how many commands are running */
    int64_t filled;  /* when `running` last reached `jobs`, by clock_steady */
    bool sends;      /* this process delivers to the ports on which instances wait */
    bool freed;      /* an attempt has ended since the last turn began */
    int64_t turn;
    int64_t now;
    int64_t steady;       /* `now`, by clock_steady */
    struct arena scratch; /* for one statement */
    struct arena pending; /* for one turn */
    struct buffer bytes;  /* these two are for one function at a time */
    struct buffer more_bytes;
    struct closing closing; /* for one transaction */
};

/*
 * Has the loop deliver to a port while an instance waits for it. Does nothing unless engine->sends.
 */
void engine_serve_port(struct engine *engine, int64_t port);
void engine_release(struct engine *engine);

/* The engine outlives the loop. */
void engine_init(struct engine *engine, struct loop *loop, bool sends);

struct consumer *runner_add(struct engine *engine, const struct queue *queue);

/* For a loop's find_consumers: adds the ports on which instances wait, if the engine sends. */
void runner_find_ports(struct engine *engine);

/*
 * Stores flows in the box, with their ports and routes, in one commit. A file that has changed, or
 * moved, is a new version. Adds to *suspended the messages that were suspended as they were
 * adopted.
 */
bool deploy(struct journal *journal, struct flow_file *files, size_t count, int64_t *suspended,
            struct arena *arena, struct error *error);
