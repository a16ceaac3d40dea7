/* A finding is something that needs a person. This module says which work is a finding, and why. */
#pragma once

#include "base/clock.h"
#include "journal/chunk.h"
#include "journal/queue.h"
#include "journal/work.h"
#include "repair/refs.h"
#include "undo/instance_type.h"
#include "undo/pause.h"
#include "undo/record.h"

/* These numbers are stored, by poison-check --new. */
enum finding_kind {
    FINDING_DELIVERY, /* this and the next two are suspended */
    FINDING_INPUT,
    FINDING_INSTANCE,
    FINDING_DOUBT, /* any step in doubt except the one at which its instance has stopped */
    FINDING_INTERRUPTED,
    FINDING_STALLED,
    FINDING_UNROUTED,
    FINDING_ORPHANED,
    FINDING_LEASE,
    FINDING_REPLY,
    FINDING_BACKLOG,
    FINDING_SILENCE,
    FINDING_HUNG,
    FINDING_OUTAGE,
    FINDING_FAILED_STEP,
    FINDING_OVERDUE,
    FINDING_PAUSED,
    FINDING_KINDS,
    FINDING_NONE = FINDING_KINDS, /* work that needs nobody, but that a person has named */
};

/*
 * Where a stopped instance stands with its steps in doubt: it has none, has gone on past them all,
 * or has stopped at one.
 */
enum doubts { DOUBTS_NONE, DOUBTS_BEHIND, DOUBTS_HERE };

/* This struct stands for one finding about each message of its `work`. */
struct finding {
    enum finding_kind kind;
    const struct queue *queue; /* for a silence or an overdue job, only its name */
    struct work work;          /* a backlog, an outage or a silence has n = 1, and ref 0 */
    int64_t step; /* a failed step's scope; or the seq of a step in doubt, also with DOUBTS_HERE */
    enum doubts doubts;
    int64_t since; /* 0 if nobody knows */
    struct span reason;
    enum pause_purpose purpose; /* of a pause */
    bool is_full;               /* a backlog's flow has its --max-instances */
};

/* Work that is not an instance gets the type of flows, since it too is driven by a message. */
const struct instance_type *instance_type_of(int64_t ref);

const char *finding_kind_name(enum finding_kind kind);

/* The shell command that goes on with a script that has stopped; else empty. */
struct span finding_command(const struct finding *finding);

/* Whether some work was claimed, or leased, by a process that can no longer settle it. */
bool finding_is_abandoned(struct journal *journal, const struct work *work);

/*
 * Fills in a finding whose queue and work are set, with its text in the arena. Returns false if the
 * work needs nobody, or is of a kind that may mend itself and has not yet had `grace` to do so.
 */
bool finding_of_work(struct chunk_cache *chunk_cache, struct finding *finding, int64_t grace,
                     struct arena *arena);

/* Fills in a finding for one of that work's steps in doubt. */
void finding_of_doubt(struct journal *journal, struct finding *finding,
                      const struct undo_record *record, struct arena *arena);

/* Like finding_of_work, for a queue in which something has been due for longer than `age`. */
bool finding_of_backlog(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena);

/* Like finding_of_work, for work that a live process has been running for longer than `age`. */
bool finding_of_hang(struct journal *journal, struct finding *finding, int64_t age,
                     struct arena *arena);

/*
 * Like finding_of_work, for an instance that a dead tool has left paused, or that a person paused
 * longer ago than `age`.
 */
bool finding_of_pause(struct journal *journal, struct finding *finding,
                      const struct pause_note *note, int64_t age, struct arena *arena);

/*
 * Like finding_of_work, for a queue whose destination, or one of whose steps, has been unavailable
 * for `grace`.
 */
bool finding_of_outage(struct journal *journal, struct finding *finding, int64_t grace,
                       struct arena *arena);

/* Like finding_of_work, for a type of which no message has come for longer than `age`. */
bool finding_of_silence(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena);

/* Like finding_of_work, for a job whose last completed run began longer ago than `age`. */
bool finding_of_overdue(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena);

/* Whether a delivery that is not settled may have reached its destination all the same. */
bool doubt_surrounds(const struct work *delivery);

/* Finds the step in doubt at which an instance has stopped, and from which it would go on. */
bool doubt_find_stop(struct journal *journal, const struct work *work, struct undo_record *record,
                     struct arena *arena);

struct expectation {
    enum finding_kind kind; /* FINDING_SILENCE or FINDING_OVERDUE */
    const char *name;       /* of a type, or of a job */
    int64_t within;
};

struct criteria {
    const struct refs *refs; /* only these, sorted; or NULL */
    const char *in;          /* only this queue; or NULL */
    const char *reason;      /* only reasons that match this glob; or NULL */
    const char *kind;        /* only the kind with this name; or NULL */
    const char *cause;       /* only the cause with this name; or NULL */
    int64_t grace;
    int64_t max_age;        /* NEVER: no backlog, hang, pause or outage is a finding */
    int64_t most_of_status; /* the most rows to read for each status of a queue; 0 for all */
    struct expectation *expectations;
    size_t expectation_count;
};

#define USUAL_CRITERIA ((struct criteria){.grace = 10 * MINUTE, .max_age = DAY})

/* Whether the criteria may leave out some of a ref's findings. */
static inline bool criteria_narrow(const struct criteria *criteria)
{
    return criteria->in || criteria->reason || criteria->kind || criteria->cause;
}

/* Reads each TYPE=D, and then each JOB=D, into the arena. Fails with STATUS_USAGE. */
bool criteria_expect(struct criteria *criteria, struct words types, struct words jobs,
                     struct arena *arena, struct error *error);

/*
 * Calls `visit` with each finding, until that returns false. It uses little memory however many
 * there are. No transaction is open meanwhile, so `visit` may block, or commit. The finding lasts
 * for the call. Fails if the journal fails, and with STATUS_MISSING if `in` names no queue.
 */
bool search_findings(struct journal *journal, const struct criteria *criteria,
                     bool (*visit)(void *context, const struct finding *finding), void *context,
                     struct error *error);
