/*
 * What a person does about findings. Everything is checked first, so if the action does not suit a
 * REF, nothing is changed. The changes are then made in batches of one commit each, so that a large
 * repair holds nobody up, and a repair that is killed can simply be run again.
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

/* How a change that an operator asks for is to be made and reported. */
struct change_request {
    struct journal *journal;
    bool dry;
    const char *note; /* or NULL */
    /* Called for work that was changed, or would be, once no transaction is open. */
    void (*done)(void *context, const struct work *work, const char *verb);
    void *context;
    /* The result: not STATUS_OK if something left undone was reported on stderr. */
    enum status status;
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
