/* Going through a box's findings, in little memory however many there are. */
#pragma once

#include "base/clock.h"
#include "repair/finding.h"
#include "repair/refs.h"

struct expectation {
    const char *type;
    int64_t within;
};

struct criteria {
    const struct refs *refs; /* only these, sorted; or NULL */
    const char *in;          /* only this queue; or NULL */
    const char *reason;      /* only reasons that match this glob; or NULL */
    int64_t grace;
    int64_t max_age; /* NEVER: no backlog is a finding */
    struct expectation *expectations;
    size_t expectation_count;
};

#define USUAL_CRITERIA ((struct criteria){.grace = 10 * MINUTE, .max_age = DAY})

/* Reads each TYPE=D into the arena. Fails with STATUS_USAGE. */
bool criteria_expect(struct criteria *criteria, const struct words *words, struct arena *arena,
                     struct error *error);

/*
 * Calls `visit` with each finding, until that returns false. No transaction is open meanwhile, so
 * `visit` may block, or commit. The finding lasts for the call.
 *
 * Fails with STATUS_MISSING if `in` names nothing, and if the journal does.
 */
bool search_findings(struct journal *journal, const struct criteria *criteria,
                     bool (*visit)(void *context, const struct finding *finding), void *context,
                     struct error *error);
