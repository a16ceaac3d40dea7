/*
 * What a person does about findings. It is all checked first, so a REF that the action does not
 * suit changes nothing. Then it goes in batches, each one commit, so that a large repair holds
 * nobody up and one that is killed can simply be run again.
 */
#pragma once

#include "repair/finding.h"

enum action {
    ACTION_RESUME,
    ACTION_SKIP,
    ACTION_RESTART,
    ACTION_REPLACE,
    ACTION_DISCARD,
    ACTION_TERMINATE,
};

/* How any change that an operator asks for is made, and told of. */
struct change_request {
    struct journal *journal;
    bool dry;
    const char *note; /* or NULL */
    /* Called for work that was changed, or would be, once no transaction is open. */
    void (*done)(void *context, const struct work *work, const char *verb);
    void *context;
    enum status status; /* the result: not STATUS_OK if stderr was told of something left undone */
};

struct repair {
    enum action action;
    const char *replacement; /* a file, or "-" */
    bool trusted;
    int64_t most; /* how many findings to act on, if it is positive */
};

/*
 * Fails with STATUS_MISSING if a REF has nothing to act on, STATUS_LATER if it is running, and
 * STATUS_ATTENTION if the action does not suit it. Without REFs, such findings are passed over.
 */
bool repair_run(struct change_request *request, const struct repair *repair,
                const struct criteria *criteria, struct error *error);
