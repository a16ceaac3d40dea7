/* What delivery.c and attempt.c, the two halves of the delivery consumer, share. */
#pragma once

#include "deliver/delivery.h"
#include "loop/admission.h"

/* Work that is in flight together. The items of the batch are its messages, in order. */
struct attempt {
    struct batch batch;
    struct work *works;
    size_t work_count;
    int64_t size;  /* of the bodies that it holds in memory */
    bool recorded; /* the attempt has been committed and started, and takes no more work */
    bool prepared; /* it has ended, and what it published is in the loop's parcel */
    bool saved;
    /*
     * This attempt has one message, which shares a row of work with the previous attempt's message.
     */
    bool shares_row;
};

/* A port's sinks. Those that an attempt still uses outlive a change of settings. */
struct binding {
    struct span declared;
    struct span bound;
    struct sink primary;
    struct sink backup;
    struct port port;
    const struct expression *map;
    const struct expression **requires;
    const struct expression **promotes;
};

struct delivery {
    struct consumer consumer;
    struct delivery_options options;
    const struct binding *binding;
    struct arena bindings;
    struct attempt **attempts;
    size_t attempt_count;
    int64_t taken;
    struct gathering *gathering; /* the batch that it is making, or NULL */
};

/* Adds running work to an attempt that has yet to start, or to a new one. */
void attempt_add(struct delivery *delivery, const struct work *work);

/* In a transaction: stores what the outcomes of the prepared attempts mean. */
void attempts_settle(struct delivery *delivery);

/* In a transaction: whether work whose runner died may be tried again. If not, it is settled. */
bool attempt_may_repeat(struct delivery *delivery, struct work *work, const struct sink *sink);
