/* An instance that is read from its row to be looked at or changed, but not run. */
#pragma once

#include "flow/run/instance.h"

struct visit {
    struct engine engine;
    struct instance *instance;
    const char *damage; /* why its state cannot be read, or NULL */
};

/* Whether this succeeds or not, the caller calls visit_end. */
bool visit_begin(struct visit *visit, struct journal *journal, const struct work *work,
                 struct error *error);

/* The same, for ending it: if it is damaged, the instance is a blank one. */
bool visit_salvage(struct visit *visit, struct journal *journal, const struct work *work,
                   struct error *error);

/* In a transaction: stores the work, with the instance's state. */
void visit_save(struct visit *visit, struct work *work);
void visit_wake(struct visit *visit, struct work *work); /* the same, and makes it ready */
void visit_end(struct visit *visit);

/* Fails, for a cause or, if that is NULL, for the state that the instance is in. */
bool visit_refuse(struct journal *journal, const struct work *work, const char *cause,
                  struct error *error);

/* In a transaction: makes it ready, to undo everything. `flags` are WORK_WITH_ ones. */
void instance_ask_to_compensate(struct visit *visit, struct work *work, unsigned flags);
