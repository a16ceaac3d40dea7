/* Where some work stands, in words. */
#pragma once

#include "journal/queue.h"
#include "journal/work.h"
#include "report/screen.h"

enum state {
    STATE_RUNNING,
    STATE_WAITING,
    STATE_INTERRUPTED,
    STATE_SUSPENDED,
    STATE_COMPLETED,
    STATE_COMPENSATED,
    STATE_TERMINATED,
    STATES,
};

const char *state_name(enum state state);
enum tone state_tone(enum state state);

/* Fails with STATUS_USAGE, listing the names. */
bool state_parse(const char *name, enum state *state, struct error *error);
enum state state_of_instance(struct journal *journal, const struct work *work);

/* One word, for a delivery or an instance. */
const char *standing_word(struct journal *journal, const struct work *work);

/* Appends that word, what it means, and what will happen next. */
void standing_describe(struct journal *journal, const struct queue *queue, const struct work *work,
                       struct buffer *to);

/* "paused", "unavailable", or NULL if nothing holds the queue up. */
const char *standing_of_queue(const struct queue *queue);
