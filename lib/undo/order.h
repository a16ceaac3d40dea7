/* An order from compensate(1), and what it means for flows and scripts alike. */
#pragma once

#include "journal/work.h"
#include "undo/record.h"

struct order {
    const char *scope; /* only the children with this name, or NULL */
    bool in_doubt;
    bool force;
    bool fast_forward;
};

/* Fails if the instance is running (STATUS_LATER). */
bool order_check_idle(struct journal *journal, const struct work *work, struct error *error);

/* Fails if it was terminated, or is past a point of no return and the order does not force. */
bool order_check(struct journal *journal, const struct work *work, const struct order *order,
                 int64_t hold, struct error *error);

/* Fails, saying that the order names a scope that is not there to be undone. */
bool order_lacks_scope(struct journal *journal, const struct work *work, const struct order *order,
                       struct error *error);

/* In a transaction: records who gave it. */
void order_log(struct journal *journal, int64_t ref, const struct order *order);

void order_add_plan_line(struct buffer *plan, const char *label, const struct undo_record *record,
                         struct span undo);
