/* Declaring subscriptions and ports. */
#pragma once

#include "publish/settings.h"
#include "publish/settle.h"
#include "sink/sink.h"

/* Checks the expressions and destinations that are given, touching nothing. */
bool declare_check(const struct settings *settings, struct error *error);

/* Checks that a queue's settings, from wherever they came, will do for its destinations. */
bool declare_check_whole(struct journal *journal, const struct queue *queue, struct error *error);

struct declaration {
    const char *name;
    enum queue_kind kind;
    struct settings settings; /* only the settings that are given now */
    bool reset;   /* forget those that were given before, but for the only destination */
    bool unbinds; /* with `reset`: forget that destination too */
    bool from_start;

    /* Results. */
    struct queue queue;
    bool is_new;
};

/*
 * Makes the directories that the destinations of the port `name` need, and resolves their relative
 * paths against `directory`, or against the current directory if that is NULL. `before` is the
 * port's previous settings, packed. If those were declared on a file system that is now unmounted,
 * the port goes on waiting for that file system to be mounted.
 */
bool declare_fix_paths(const char *name, struct settings *settings, struct span before,
                       const char *directory, struct arena *arena, struct error *error);

/* Finds a queue that is to be used as a `kind`. If there is none, queue->id is 0. */
bool declare_find(struct journal *journal, const char *name, enum queue_kind kind,
                  struct queue *queue, struct arena *arena, struct error *error);

/* Declares a subscription or port, or updates its settings, as a command line asks. Commits. */
bool declare_queue(struct journal *journal, struct declaration *declaration, int64_t *suspended,
                   struct arena *arena, struct error *error);

/*
 * In a transaction: stores a queue whose `declared` or `bound` settings differ from those of
 * `before`, and updates its routes and its backlog to match. The caller then lets the queue adopt
 * unrouted messages.
 */
void declare_store(struct journal *journal, const struct queue *before, struct queue *queue,
                   struct alerts *alerts);

/* The routes that a subscription's or port's settings call for. */
struct routes declare_routes(const struct queue *queue, const struct settings *settings,
                             struct arena *arena);

/* Showing what a subscription would be given, and changing nothing. */

/*
 * Writes at most `most` messages, or all if that is UNSET, to stdout: the queue's backlog, or if it
 * is not declared, what it would adopt. Types and a filter that are given narrow the view.
 */
bool peek(struct journal *journal, struct declaration *declaration, enum framing framing,
          int64_t most, struct error *error);
