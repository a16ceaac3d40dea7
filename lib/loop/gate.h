/*
 * A gate holds attempts to a --rate and a --concurrency, across all runs and hosts. There is one
 * for the deliveries of a queue that has such limits, and one for each step that has.
 *
 * A place is the right to have one attempt running under --concurrency. Each run records how many
 * places it holds, in the commit that takes or frees them. The places of a run that has died come
 * back once its commands have been stopped.
 *
 * An instance that a gate turns away goes back to the box and stands in line, by priority and age.
 * Whichever run of its flow next finds room wakes it, so it costs nothing while it waits.
 *
 * The loop owns the gates. All but gate_get and gate_leave are for a transaction.
 */
#pragma once

#include "loop/admission.h"

struct consumer;
struct loop;

struct gate_limits {
    struct rate rate;
    int64_t concurrency; /* or 0 */
};

struct gate {
    int64_t queue;
    const char *step;          /* empty for the queue's deliveries */
    struct gate_limits limits; /* the caller sets these before it asks for room */
    int64_t held;              /* how many places this run holds */
    int64_t stored;            /* the value of `held` that was last stored in the box */
    /* The gate has had a concurrency limit, so `held` is stored for other runs to see. */
    bool is_counted;
    const char *rate_key;
    const char *places_key;
    struct arena arena;
    struct gate *next;
};

struct gate *gate_get(struct loop *loop, int64_t queue, const char *step);

/*
 * How many attempts the rate lets start now, and how many places are free. If there are none, the
 * consumer is told when to look again.
 */
int64_t gate_rate_room(struct gate *gate, struct consumer *consumer);
int64_t gate_free_places(struct gate *gate, struct consumer *consumer);

/* Counts attempts against the rate. */
void gate_spend(struct gate *gate, struct journal *journal, int64_t count);

/* Takes a place, or frees one. The gate may be NULL. */
void gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* Puts an instance in the gate's line, as the consumer gives that instance back to the box. */
void gate_join_line(struct gate *gate, struct consumer *consumer, const struct work *instance);
bool gate_has_lines(struct consumer *consumer);

/*
 * Wakes as many of the consumer's instances as the gates have room for, up to `most` from each
 * line.
 */
void gate_call_lines(struct consumer *consumer, int64_t most);

/* Last in each transaction of the loop: records the places that this run holds. */
void gates_store(struct loop *loop);
void gates_release(struct loop *loop);
