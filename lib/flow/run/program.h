/* The versions of flows that a process has read from the box, and their workers. */
#pragma once

#include "flow/language/syntax.h"
#include "journal/journal.h"
#include "loop/admission.h"
#include "process/worker.h"

/*
 * A worker, and an account of its requests. Requests that were in flight together when the worker
 * died are sent again separately.
 */
struct worker_pool {
    struct worker *worker;
    struct isolation isolation;
};

struct program {
    int64_t queue;
    int64_t version;
    const char *directory;
    struct span source;
    const struct flow *flow;
    bool asks_delivered;
    bool called;               /* a flow has called it, and the box has been told so */
    struct worker_pool *pools; /* one for each worker line, in order */
    size_t pool_count;
    struct arena arena;
    struct program *next;
};

/* Zero it, and name the journal. */
struct programs {
    struct journal *journal;
    struct program *first;
};

/* Version 0 means the newest. If the result is NULL, the journal has failed. */
struct program *program_get(struct programs *programs, int64_t queue, int64_t version);

/* Like program_get, but a version that the box does not have is no failure of the journal. */
struct program *program_find(struct programs *programs, int64_t queue, int64_t version);

/* The newest version of the flow with a name, or NULL. */
struct program *program_named(struct programs *programs, const char *name);

/* The box remembers which versions have been called, by their refs. */
void program_note_call(struct journal *journal, int64_t version);
bool program_was_called(struct journal *journal, int64_t version);

struct worker_pool *program_pool(struct program *program, const struct worker_line *line,
                                 struct supervisor *supervisor);

/* No worker may still be running. */
void programs_release(struct programs *programs);
