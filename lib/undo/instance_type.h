/*
 * What people can do to an instance, whether it is a flow's or a script's, and the code for those
 * actions that both kinds share. instance_type_of, in repair/finding.h, gives an instance's type.
 */
#pragma once

#include "journal/log.h"
#include "journal/work.h"
#include "undo/record.h"

struct loop;

/* An undo has this many retries, unless it asks for another number. */
enum { UNDO_RETRIES = 3 };

/* An order from compensate(1). */
struct order {
    const char *scope; /* only the children with this name, or NULL */
    bool in_doubt;
    bool force;
    bool fast_forward;
};

struct instance_type {
    /* Whether a user's message begins an instance, and a runner takes it up whenever it is due. */
    bool message_driven;

    /* Outside a transaction: obeys an order. The loop's journal and mode are set. */
    bool (*compensate)(struct loop *loop, int64_t ref, const struct order *order,
                       struct error *error);
    /* Outside a transaction: appends what the order would undo, a line each, in order. */
    bool (*plan)(struct journal *journal, int64_t ref, const struct order *order,
                 struct buffer *plan, struct error *error);

    /*
     * Call the next four in a transaction, with work that was read in that transaction, and log who
     * acted. A call that fails has changed nothing, and its error says what to do instead. With
     * `dry`, they only check.
     */

    /*
     * Lets the instance go on from where it stopped. With `skip`, the step, send or undo that it
     * stopped at counts as done.
     */
    bool (*resume)(struct journal *journal, struct work *work, bool skip, bool dry,
                   struct error *error);
    /* Begins the instance anew, with new keys. */
    bool (*restart)(struct journal *journal, struct work *work, bool dry, struct error *error);
    /* Ends an instance that is neither running nor ended, with no compensation. */
    bool (*terminate)(struct journal *journal, struct work *work, struct span reason, bool dry,
                      struct error *error);
    /* Takes note that a step in doubt did happen, so that it is undone like any other. */
    bool (*confirm)(struct journal *journal, const struct work *work,
                    const struct undo_record *record, struct error *error);

    /*
     * In a transaction, before an instance is resumed with a new `substitute`: moves it to the
     * convoy of the corrected message, or fails if it cannot go there. The work's new key is kept
     * in the arena. Only a type that is message_driven has this.
     */
    bool (*accept_correction)(struct journal *journal, struct work *work, struct arena *arena,
                              struct error *error);

    /* Whether an instance that has stopped would go on from this step in doubt. */
    bool (*has_stopped_at)(struct journal *journal, const struct work *work,
                           const struct undo_record *record);
    /*
     * Returns the shell command that resumes the instance. This pointer is NULL for a type that is
     * message_driven.
     */
    struct span (*command)(const struct work *work);
};

/* Where an instance stands, as people see it. */
enum instance_state {
    STATE_RUNNING,
    STATE_WAITING,
    STATE_INTERRUPTED,
    STATE_SUSPENDED,
    STATE_COMPLETED,
    STATE_COMPENSATED,
    STATE_TERMINATED,
    STATES,
};

enum instance_state state_of_instance(struct journal *journal, const struct work *work);
const char *state_name(enum instance_state state);

/* The event that records how an instance has stopped or ended. */
enum event_kind instance_end_event(enum work_status status);

/* Fails, with the work's label before the message. */
PRINTF(5, 6)
bool work_refuse(struct journal *journal, const struct work *work, struct error *error,
                 enum status status, const char *format, ...);

/*
 * Reads an instance's work into the arena. Fails with STATUS_MISSING if the ref is not an instance.
 */
bool instance_find(struct journal *journal, int64_t ref, struct work *work, struct arena *arena,
                   struct error *error);

/* Fails, saying that the instance's state does not allow what was asked. */
bool instance_refuse(struct journal *journal, const struct work *work, struct error *error);

/* Fails if the instance is running (STATUS_LATER). */
bool instance_check_idle(struct journal *journal, const struct work *work, struct error *error);

/* Outside a transaction: if the work's runner has died, stops its commands and takes note. */
bool work_reap(struct journal *journal, int64_t ref, struct error *error);

/*
 * Fails if the instance was terminated, or if it is past a point of no return and the order does
 * not have `force`.
 */
bool order_check(struct journal *journal, const struct work *work, const struct order *order,
                 int64_t hold, struct error *error);

/* Fails, saying that the order names a scope that is not there to be undone. */
bool order_lacks_scope(struct journal *journal, const struct work *work, const struct order *order,
                       struct error *error);

/* In a transaction: records who gave the order. */
void order_log(struct journal *journal, int64_t ref, const struct order *order);

/* Appends a plan's line for each undo. `describe` gives its text, or nothing to leave it out. */
struct undo_describer {
    bool (*describe)(void *context, const struct undo_record *record, struct span *text,
                     struct error *error);
    void *context;
    const char *label;
};
bool order_plan(struct journal *journal, struct unwinding unwinding,
                struct undo_describer describer, struct buffer *plan, struct error *error);
