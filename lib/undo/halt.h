/*
 * Pausing one instance, and halting one that is running so that a person can act on it. Only its
 * owner may change running work, so a request is left in the box, and the owner obeys it from any
 * host. A flow's instance then rests with WORK_PAUSED, and a script is interrupted.
 *
 * A pause outlasts a kill of either the owner or the tool that asked, so an action that was cut
 * short can simply be asked for again. undo/pause.h is how a person learns that it was cut short.
 */
#pragma once

#include "journal/work.h"

struct halt_request {
    int64_t ref;
    enum halt_kind kind;
    int64_t owner; /* who was running the instance; a later run of a script ignores the request */
};

/* Moves to a queue's next request after request->ref, which starts at 0. */
bool halt_next(struct journal *journal, int64_t queue, struct halt_request *request);

/* What this run of a script has been asked to do. */
enum halt_kind halt_of_run(struct journal *journal, int64_t ref, int64_t owner);

/* The next three need a transaction. */
void halt_forget(struct journal *journal, int64_t ref);

/* Pauses an instance, or with HALT_CANCELLED lets it go on. It may be running. */
void halt_ask(struct journal *journal, struct work *work, enum halt_kind kind);

/*
 * For a flow's instance that is paused and that nobody runs: makes it wait with no due time, so
 * that no runner takes it.
 */
void halt_rest(struct journal *journal, struct work *work);

/* Whether an instance is paused, or has been asked to pause. */
bool halt_is_asked(struct journal *journal, const struct work *work);

/*
 * Outside a transaction: returns once the instance is not running. The steps that are under way are
 * stopped: at once if it is to be terminated, and otherwise after ATTEMPT_GRACE. Sets *paused if
 * this call paused an instance that was not paused before. The caller must then call halt_release,
 * whether or not its own action succeeds. Fails with STATUS_LATER if the owner does not obey.
 */
bool halt_await(struct journal *journal, int64_t ref, enum pause_purpose purpose, bool *paused,
                struct error *error);
bool halt_release(struct journal *journal, int64_t ref, struct error *error);
