/*
 * A port with --gather sends many messages as one body. A batch (publish/members.h) is made in
 * steps, over as many turns as it needs:
 *
 *     claim    under the lock, a slice at a time: what is due becomes its members
 *     read     with no lock: each is checked and written out, and the bad ones are set aside
 *     build    the map or the --through command makes the body
 *     store    one commit keeps that body, which fixes the members too
 *
 * From then on it is a delivery like any other. A batch that is taken again before it has a body,
 * after a kill or a fault, lets its members go, and they are gathered by the settings of that time.
 */
#pragma once

#include "deliver/attempt.h"

enum gather_step { GATHER_CLAIM, GATHER_READ, GATHER_BUILD, GATHER_STORE, GATHER_FAULT };

struct gathering {
    const struct binding *binding;
    enum gather_step step;
    struct work batch;
    int64_t cut_off;   /* its members arrived before this */
    size_t stage;      /* which status is being claimed */
    struct work at;    /* how far claiming or reading has come */
    int64_t count;     /* how many members the batch has */
    int64_t hops;      /* the highest hop count among the members */
    int64_t resume_at; /* when it wants its next turn, by clock_steady */

    struct rejection *rejections; /* found since the last commit */
    size_t rejection_count;
    struct buffer text; /* the map's array, or lines that are not yet in the file */
    int file;
    bool columns;
    struct command command;
    int64_t index; /* of the body, in the loop's parcel */
    struct error fault;
    struct arena arena;
};

/* cutoff.c, in a transaction. */

/* The consumer's `offer_due`: offers the batches that are due, or else begins the next. */
void cutoff_offer(struct consumer *consumer);
/* Claims one more slice of members. True once there are no more to claim. */
bool cutoff_claim(struct delivery *delivery);

/* gather.c: the share of gathering in the delivery consumer's functions of the same names. */

bool gather_configure(struct binding *binding, struct arena *arena, struct error *error);
void gather_prepare(struct delivery *delivery);
void gather_save(struct delivery *delivery);
int64_t gather_deadline(const struct gathering *gathering);
void gather_release(struct delivery *delivery);

/* In a transaction: begins a batch of what arrived before the cut-off. */
void gather_begin(struct delivery *delivery, int64_t cut_off);
/* In a transaction: ends a batch that has no body, and lets its members go. */
void gather_dissolve(struct loop *loop, struct work *batch);
