/*
 * Intake takes inputs into the box. A source hands it each one, and commits the parcel that they go
 * into when it sees fit. An input passes through input.h (all or none), stages.h (unpack, through,
 * encoding), split.h (records) and record.h (checked, mapped and added).
 *
 * An input that cannot be taken is reported on stderr and raises `status`, and the others go on. A
 * function fails only if nothing more can be taken at all.
 */
#pragma once

#include "intake/recipe.h"
#include "loop/loop.h"

#include "publish/parcel.h"
#include "value/trace.h"

struct intake {
    /* Set by the caller. */
    struct journal *journal;
    const struct recipe *recipe;
    struct supervisor *supervisor; /* runs the stages' commands and helpers */
    struct loop *loop;             /* commits the parcel; NULL if the caller does */
    bool staged;                /* the parcel is staged, for the runner of our command to commit */
    bool if_awaited;            /* store a message only if an instance waits for it */
    struct span user;           /* as journal/user.h has it */
    struct span asker;          /* for the inputs that name no asker; or empty */
    struct trace_context trace; /* for the messages that have none; or zeroed */

    /* Set by intake_start. */
    struct parcel *parcel;
    int64_t cause;
    int64_t hops;
    enum status status;
};

/* Checks the recipe's port. Whether this succeeds or not, the caller calls intake_release. */
bool intake_start(struct intake *intake, struct error *error);
void intake_release(struct intake *intake);

/* Whether the parcel holds enough to be worth a commit of its own. */
bool intake_is_due(const struct intake *intake);

/* Commits or stages a parcel, announces it and empties it. */
bool intake_commit(struct intake *intake, struct publication *publication, struct error *error);

/* Tells stderr why an input was not taken, and raises the status. */
void intake_complain(struct intake *intake, const struct error *error);
void intake_raise(struct intake *intake, enum status status);
