/*
 * What a command publishes is staged: mbox-put leaves it in a folder of that attempt, and the
 * command's runner commits it with the attempt's outcome, or drops it.
 */
#pragma once

#include "journal/owner.h"
#include "publish/parcel.h"

/* Whether this process runs under an attempt in this box, so that its puts must be staged. */
bool stage_is_wanted(struct journal *journal);

/* Hands a parcel to the attempt's runner. Fails with STATUS_ATTENTION once the attempt is over. */
bool stage_parcel(struct journal *journal, struct parcel *parcel, struct error *error);

/* The `cause` and `hops` of what this process publishes at once, under a command; else zeros. */
void stage_origin(struct journal *journal, int64_t *cause, int64_t *hops);

/* For the runner: appends the environment's entry that lets a command stage, as NAME=VALUE. */
void stage_add_variable(struct journal *journal, const struct attempt_id *attempt, int64_t cause,
                        int64_t hops, struct buffer *to);

/* What a closed attempt staged, in order. */
struct staged {
    char *folder; /* NULL if it staged nothing */
    struct dirent **files;
    int count;
};

bool staged_collect(struct journal *journal, const struct attempt_id *attempt,
                    struct staged *staged, struct error *error);

/* Calls `take` with each exported parcel. */
bool staged_read(const struct staged *staged,
                 bool (*take)(void *context, const struct body *exported, struct error *error),
                 void *context, struct error *error);
bool staged_import(const struct staged *staged, struct parcel *parcel, int64_t cause, int64_t hops,
                   struct error *error);

/* Removes the files. */
void staged_release(struct staged *staged);

/* The scope of a script that this process runs in, as its environment tells. */

struct script_context {
    int64_t ref;    /* of the instance */
    int64_t runner; /* the owner that runs the instance */
    int64_t scope;
    int64_t run; /* tells this attempt at the scope from every other */
    int64_t key; /* the same for every attempt */
    bool atomic;
    int64_t hops; /* of what it publishes */
    bool fast_forward;
    bool secret;
    int64_t input; /* the inode of its stdin, if that is the whole job's; else 0 */
};

/* False unless it runs in a scope of this box. */
bool script_context_read(struct journal *journal, struct script_context *script_context);

/* Appends the environment's entry, as NAME=VALUE. */
void script_context_add_variable(struct journal *journal,
                                 const struct script_context *script_context, struct buffer *to);

/*
 * In a transaction: counts a message that the scope publishes, which `identity` describes. If an
 * earlier run had published that many like it, gives the first one's id; else 0.
 */
int64_t script_context_count_put(struct journal *journal,
                                 const struct script_context *script_context, struct span identity,
                                 int64_t id);
