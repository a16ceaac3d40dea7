/* Queues, the routes that lead to them, and the versions of flows. Results go in the arena. */
#pragma once

#include "base/options.h"
#include "journal/format.h"
#include "journal/journal.h"

struct outage {
    int64_t since; /* 0 while the destination is available */
    int64_t probes;
    int64_t probed; /* when the last probe failed */
};

struct queue {
    int64_t id;
    const char *name;
    enum queue_kind kind;
    int64_t start; /* the first message that was published after it was declared */
    bool paused;
    struct outage outage;
    struct span declared; /* packed settings, from a flow's `port` line */
    struct span bound;    /* packed settings, from a command line; they win */
};

const char *queue_kind_name(enum queue_kind kind);

/* Fails with STATUS_USAGE, saying what a name may be. */
bool queue_check_name(const char *name, struct error *error);

bool queue_find(struct journal *journal, const char *name, struct queue *queue,
                struct arena *arena);
bool queue_get(struct journal *journal, int64_t id, struct queue *queue, struct arena *arena);

/* Moves to the queue after queue->id, which starts at 0. The built-in ones come first. */
bool queue_next(struct journal *journal, struct queue *queue, struct arena *arena);

/* Stores a queue. One with no id is new, and is given its id and `start`. */
void queue_save(struct journal *journal, struct queue *queue);
void queue_save_outage(struct journal *journal, int64_t id, const struct outage *outage);

struct route {
    int64_t queue;
    enum route_role role;
    const char *pattern; /* a type, or a glob of types */
    const char *filter;  /* an expression, or NULL */
    const char *key;     /* an expression, or NULL */
};

struct routes {
    struct route *items;
    size_t count;
};

void routes_add(struct routes *routes, struct route route, struct arena *arena);

/* Whether a type is one that the box itself publishes. */
bool type_is_notice(struct span type);

/* Whether a route's pattern takes a type. Notices go only where they are named. */
bool type_matches(const char *pattern, const char *type);

/* The routes that take a type, by queue. */
struct routes routes_for_type(struct journal *journal, struct span type, struct arena *arena);
struct routes routes_of_queue(struct journal *journal, int64_t queue, struct arena *arena);
void routes_replace(struct journal *journal, int64_t queue, struct routes routes);

/* Changes whenever a queue or a route does. */
int64_t routes_generation(struct journal *journal);

struct version {
    int64_t queue;
    int64_t number;
    int64_t at;
    const char *path; /* of the flow's file, absolute */
    struct span source;
};

/* Number 0 asks for the newest. */
bool version_get(struct journal *journal, int64_t queue, int64_t number, struct version *version,
                 struct arena *arena);
void version_add(struct journal *journal, const struct version *version);

/*
 * In a transaction: frees the name of a queue that has no routes and no unsettled work. Its row
 * stays, as an inert QUEUE_BUILT_IN, so that its id is not given again and the trail can name it.
 */
void queue_drop(struct journal *journal, const struct queue *queue);

/* The queue that has a name; or else the last that had it, and was dropped. */
bool queue_find_last(struct journal *journal, struct span name, struct queue *queue,
                     struct arena *arena);

/* A queue's name as it was declared, even once it has been dropped. */
static inline struct span queue_declared_name(const struct queue *queue)
{
    return (struct span){queue->name, strcspn(queue->name, " ")};
}

static inline bool queue_is_dropped(const struct queue *queue)
{
    return queue->kind == QUEUE_BUILT_IN && queue->id >= QUEUE_FIRST_DECLARED;
}
