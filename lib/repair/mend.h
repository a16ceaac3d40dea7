/* The steps of a repair, for each finding: suitability, preparing, and applying. */
#pragma once

#include "publish/parcel.h"
#include "publish/rerouting.h"
#include "repair/repair.h"

/* A finding that has been chosen. It keeps neither its queue nor any text. */
struct repair_target {
    struct finding finding;
    int64_t index; /* of the first message that the parcel holds for it */
    int64_t count;
    bool left; /* nothing was done to it after all */
};

struct mending {
    struct change_request *request;
    struct journal *journal;
    const struct repair *repair;
    struct body replacement;
    struct span signature;
    struct parcel *parcel;
    struct rerouting rerouting;
    struct alerts alerts;
    struct chunk_cache chunk_cache;
};

enum suitability {
    SUITABLE,
    UNSUITABLE_KIND,  /* the action is not for this kind of finding */
    UNSUITABLE_STATE, /* it is for this kind, but not in this state */
};

/* If the action does not suit the finding, the error says why, and what to do instead. */
enum suitability mend_suitability(const struct mending *mending, const struct finding *finding,
                                  struct error *error);

/* Outside a transaction: does what may take long. On failure, the parcel is as it was. */
bool mend_prepare(struct mending *mending, struct repair_target *target, struct error *error);

/*
 * In a transaction, after the parcel is stored: acts on work that has just been read, and narrowed
 * to the target. If it fails, it has changed nothing. The caller flushes `rerouting` before it
 * commits.
 */
bool mend_apply(struct mending *mending, const struct repair_target *target, struct work *work,
                struct error *error);

/* In a transaction: gives up on work that is no instance, and tells an instance that awaits it. */
void mend_close(struct journal *journal, struct work *work, struct span signature);

/* In a transaction: terminates an instance, as a person's doing. */
bool mend_terminate(struct journal *journal, struct work *work, struct span signature,
                    struct error *error);
