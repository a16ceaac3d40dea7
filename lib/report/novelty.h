/*
 * What poison-check --new has reported. It is remembered only after the report is written, so a
 * crash may repeat a finding but never hides one.
 */
#pragma once

#include "base/spill.h"
#include "repair/finding.h"

/* Zero it, and name the journal. */
struct novelty {
    struct journal *journal;
    struct spill fresh;
};

/* Whether a finding about one message is new. If so, novelty_remember will store it. */
bool novelty_note(struct novelty *novelty, const struct finding *finding, struct arena *arena);

/* Commits that, and forgets what has been settled since it was reported. */
bool novelty_remember(struct novelty *novelty, struct error *error);
void novelty_release(struct novelty *novelty);
