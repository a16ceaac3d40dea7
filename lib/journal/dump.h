/*
 * The journal's rows in a form that depends on no database, for backups. It comes in parts, each
 * some whole rows of one table.
 *
 * Blobs are not rows. A dumped chunk names its blob by a number, from 1, and in that blob the
 * bodies of its chunks stand end to end, with nothing of what has been purged between them.
 */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"
#include "value/message.h"

/* Where a dump goes. A function that fails stops it, and says why in its own way. */
struct dump_target {
    bool (*add_part)(void *context, const char *table, struct span part);
    /* These bodies, which stay readable under blobs_hold, come next in the numbered blob. */
    bool (*add_bodies)(void *context, int64_t blob, const struct body *bodies);
    /*
     * Finishes the changes of journal/unfinished.h, or waits a moment for them. A dump cannot hold
     * such a change, so it begins only when there is none.
     */
    bool (*await_changes)(void *context);
    void *context;
};

/* Dumps one state of the box. False if the target failed; the caller checks the journal. */
bool dump_write(struct journal *journal, const struct dump_target *target);

/* About how large the parts will be, in all. */
int64_t dump_size(struct journal *journal);

/* Whether nothing has ever been put or declared. */
bool dump_box_is_empty(struct journal *journal);

/*
 * The blobs that this process has written for a restore, in the order of their numbers in the dump.
 * Each is unused until dump_load meets a chunk that names it.
 */
struct dump_blobs {
    int64_t *ids;
    size_t count;
    size_t adopted;
};

/*
 * In one transaction, on an empty box: dump_clear, dump_load for each part in order, and
 * dump_upgrade. `format` is that of the box which was dumped.
 */
void dump_clear(struct journal *journal);
bool dump_load(struct journal *journal, int64_t format, struct span part, struct dump_blobs *blobs,
               struct error *error);
void dump_upgrade(struct journal *journal, int64_t format);

/*
 * Converts the packed options of a refused input from format 1. It is for a staged input that a
 * flow's instance has held since before the upgrade.
 */
struct span migrate_reading(struct journal *journal, struct span packed, struct arena *arena);
