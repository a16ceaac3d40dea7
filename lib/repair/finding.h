/* A finding is something that needs a person. This says what work is one, and why. */
#pragma once

#include "journal/chunk_cache.h"
#include "journal/queue.h"
#include "journal/work.h"
#include "undo/record.h"

/* These numbers are stored, by poison-check --new. */
enum finding_kind {
    FINDING_DELIVERY, /* this and the next two are suspended */
    FINDING_INPUT,
    FINDING_INSTANCE,
    FINDING_DOUBT, /* but for the step at which its instance has stopped */
    FINDING_INTERRUPTED,
    FINDING_STALLED,
    FINDING_UNROUTED,
    FINDING_ORPHANED,
    FINDING_LEASE,
    FINDING_REPLY,
    FINDING_BACKLOG,
    FINDING_SILENCE,
    FINDING_KINDS,
    FINDING_NONE = FINDING_KINDS, /* work that needs nobody, but that a person has named */
};

/* A stopped instance's steps in doubt: it has gone on past them all, or has stopped at one. */
enum doubts { DOUBTS_NONE, DOUBTS_BEHIND, DOUBTS_HERE };

/* It stands for one finding about each message of its work. */
struct finding {
    enum finding_kind kind;
    const struct queue *queue; /* for a silence, only its name, which is the type */
    struct work work;          /* a backlog or a silence has n = 1, and ref 0 */
    int64_t step;              /* the seq of a step in doubt, or with DOUBTS_HERE of that one */
    enum doubts doubts;
    int64_t since; /* 0 if nobody knows */
    struct span reason;
};

const char *finding_kind_name(enum finding_kind kind);

/* The shell command that goes on with a script that has stopped; else empty. */
struct span finding_command(const struct finding *finding);

/* Whether its reason speaks of a doubt: a step with no undo has no other record of one. */
bool finding_names_doubt(const struct finding *finding);

/* Whether some work was claimed, or leased, by a process that can no longer settle it. */
bool finding_is_abandoned(struct journal *journal, const struct work *work);

/*
 * Fills in a finding whose queue and work are set, with text in the arena. False if the work needs
 * nobody, or is of a kind that may mend itself and has not yet had `grace` to do so.
 */
bool finding_of_work(struct chunk_cache *chunk_cache, struct finding *finding, int64_t grace,
                     struct arena *arena);

/* The same for one of that work's steps in doubt. */
void finding_of_doubt(struct journal *journal, struct finding *finding, const struct record *record,
                      struct arena *arena);

/* The same for a queue in which something has been due for longer than `age`. */
bool finding_of_backlog(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena);

/* The same for a type of which no message has come for longer than `age`. */
bool finding_of_silence(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena);
