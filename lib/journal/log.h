/* The audit trail: what happened to each message, delivery and instance. It is only added to. */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"

struct event {
    enum event_kind kind;
    int64_t at;
    int64_t point;   /* the persistence point of an instance that it is, or 0 */
    int64_t message; /* one that it sent, received or was replaced by, or 0 */
    struct span scope;
    struct span detail;
    int64_t queue; /* where that message was received or joined, if not in the event's own */
};

const char *event_name(enum event_kind kind);

/*
 * In a transaction, for running work: gives the lowest ref at which a new entry that covers several
 * refs may begin, and still be read after all the entries that `ref` already has. Entries are read
 * in the order of their first refs. The result is in the same chunk as `ref`.
 */
int64_t log_earliest_start(struct journal *journal, int64_t ref);

/* A routine event tells only that an instance has moved on. It quotes and names no message. */
static inline bool event_is_routine(enum event_kind kind)
{
    return kind == EVENT_STARTED || kind == EVENT_STEP || kind == EVENT_COMMITTED ||
           kind == EVENT_COMPLETED;
}

/* Events are collected in a buffer, and stored together. */
void event_pack(struct buffer *events, const struct event *event);

/* Takes the first event from some packed events. Its spans point into those bytes. */
bool event_unpack(struct span *events, struct event *event);

/* Stores packed events for `n` refs from `ref`, all in one chunk. */
void log_add(struct journal *journal, int64_t ref, int64_t n, struct span events);

/* Stores one event, at the commit's time. */
void log_event(struct journal *journal, int64_t ref, int64_t n, enum event_kind kind,
               struct span detail);

/*
 * Records that `n` refs from `ref`, in one chunk, are part of what the work `whole` sends or
 * publishes from now on. Traces then lead from each to the other, and no purge takes the members
 * while that work is unsettled. The cost is the same for any `n`.
 */
void log_members(struct journal *journal, int64_t whole, int64_t ref, int64_t n);

/* As log_event, for an event that names another ref. */
void log_link(struct journal *journal, int64_t ref, int64_t n, enum event_kind kind, int64_t other,
              struct span detail);

/* The ref that an event in the trail of `ref` names. */
static inline int64_t event_other(const struct event *event, int64_t ref)
{
    return ref_make(event->queue ? event->queue : ref_queue(ref), event->message);
}

struct log_entry {
    int64_t ref;
    int64_t n;
    int64_t seq; /* orders entries, across refs too */
    struct span events;
};

/* When the last event of a kind happened to a ref, or 0 if none has. */
int64_t log_last_time(struct journal *journal, int64_t ref, enum event_kind kind);

/* Moves to the next entry that covers `ref`, by first ref then seq. *entry is zeroed at first. */
bool log_next(struct journal *journal, int64_t ref, struct log_entry *entry, struct arena *arena);

/* The same among the entries that start from the ref `first` and before `end`. */
bool log_next_between(struct journal *journal, int64_t first, int64_t end, struct log_entry *entry,
                      struct arena *arena);

/* Appends "by USER", and the note if it is not NULL, for the detail of an event. */
void signature_add(struct buffer *to, const char *note);

/*
 * What people have done to queues and to the box. It is the trail of ref 0, which is no message's,
 * so no purge reaches it. An event's scope is the queue's name, or empty.
 */

/* In a transaction. `what` and `note` may be NULL; the user's name goes between them. */
void history_add(struct journal *journal, enum event_kind kind, const char *queue, const char *what,
                 const char *note);

/* Moves to the next event, oldest first. *entry is zeroed at first. */
bool history_next(struct journal *journal, struct log_entry *entry, struct event *event,
                  struct arena *arena);
