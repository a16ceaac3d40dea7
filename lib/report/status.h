/* Where some work stands, in words. */
#pragma once

#include "journal/queue.h"
#include "journal/work.h"
#include "report/table.h"
#include "undo/instance_type.h"

enum tone state_tone(enum instance_state state);

/* Fails with STATUS_USAGE, listing the names. */
bool state_parse(const char *name, enum instance_state *state, struct error *error);

/* One word, for a delivery or an instance. */
const char *status_word(struct journal *journal, const struct work *work);

/* Appends that word, what it means, and what will happen next. */
void status_describe(struct journal *journal, const struct queue *queue, const struct work *work,
                     struct buffer *to);

/* "paused", "unavailable", or NULL if nothing holds the queue up. */
const char *queue_status(struct journal *journal, const struct queue *queue);

/* How much work a queue has, by where it stands. */
enum stage {
    STAGE_READY,  /* also behind a key, stalled, unrouted, or left by a process that is gone */
    STAGE_LEASED, /* or running */
    STAGE_RETRYING,
    STAGE_DELAYED, /* also a reply that waits for its instance */
    STAGE_SUSPENDED,
    STAGES,
};

struct queue_counts {
    int64_t messages[STAGES];
    int64_t instances[STATES];
    int64_t oldest; /* when the oldest unsettled work got its status, or 0 */
};

const char *stage_name(enum stage stage);

struct queue_counts queue_counts_of(struct journal *journal, int64_t queue);

/* Unsettled messages and instances together, as people see them at a glance. */
struct overview {
    int64_t ready, active, waiting, stuck;
};

struct overview overview_of(const struct queue_counts *counts);
struct overview overview_of_work(struct journal *journal, const struct work *work);
void overview_add(struct overview *sum, struct overview more);

static inline int64_t overview_total(struct overview all)
{
    return all.ready + all.active + all.waiting + all.stuck;
}
