/* What the instances of one process share. */
#pragma once

#include "flow/run/program.h"
#include "loop/lookahead.h"
#include "loop/loop.h"

struct engine {
    struct journal *journal;
    struct loop *loop; /* NULL where instances are only looked at, or ended */
    struct programs programs;
    int64_t jobs;                 /* the most commands at once */
    int64_t launched;             /* how many there are */
    int64_t running;              /* the same, with those that are recorded and have yet to start */
    struct job *line, **line_end; /* those that have yet to start */
    struct lookahead lookahead;
    bool sends; /* it sees to the ports on which instances wait */
    bool freed; /* an attempt has ended since the last turn began */
    int64_t turn;
    int64_t now;
    struct arena scratch; /* for one statement */
    struct arena pending; /* for one turn */
    struct buffer bytes;  /* these two are for one function at a time */
    struct buffer more_bytes;
};

/* Has the loop deliver to a port while an instance waits for it, unless it is not to send. */
void engine_serve_port(struct engine *engine, int64_t port);
void engine_release(struct engine *engine);
