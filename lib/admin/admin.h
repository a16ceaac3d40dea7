/* What mbox-ctl does to a box and its queues. An unknown name fails with STATUS_MISSING. */
#pragma once

#include "base/error.h"
#include "expr/expression.h"
#include "journal/journal.h"
#include "journal/purge.h"
#include "repair/repair.h"

/* A subscription, port or flow. */
bool operate_find(struct journal *journal, const char *name, struct queue *queue,
                  struct arena *arena, struct error *error);

/* Pauses these queues, or all if there are no names; or lets them go on. */
bool operate_pause(const struct change_request *request, const struct words *names, bool paused,
                   struct error *error);

/*
 * Removes a queue. Its backlog is discarded, and its instances terminated, only with `force`. A
 * drop that is cut short leaves the queue paused and without routes, for the next one to finish.
 */
bool operate_drop(struct change_request *request, const char *name, bool force,
                  struct error *error);

/*
 * Gives a queue the retained messages that match both its routes and `where` once more, with new
 * keys.
 */
bool operate_resend(struct change_request *request, const char *name,
                    const struct expression *where, struct error *error);

/* Instances that a migration has treated alike. */
struct migration_group {
    int64_t queue;
    const char *flow;
    int64_t from, to; /* versions; `from` is 0 for an instance that is just beginning */
    bool moved;
    const char *detail; /* the lines that they moved from and to, or why they did not move */
    const char *example;
    int64_t count;
    struct migration_group *next;
};

/* Zero it. The caller releases the arena. */
struct migration_report {
    struct migration_group *groups; /* those that moved come first */
    int64_t suspended;              /* how many of the instances that moved are suspended */
    bool has_left, has_busy;
    struct arena arena;
};

/*
 * Moves instances to the newest version of their flow. Each operand is a flow or an instance, and
 * all are checked first. If this fails, the report may count instances whose commit failed.
 */
bool operate_migrate(struct change_request *request, const struct words *operands,
                     struct migration_report *report, struct error *error);

/*
 * Removes the messages that match, and everything derived from them, from every file of the box. If
 * any of that is unsettled, it changes nothing and fails with STATUS_ATTENTION.
 */
bool operate_erase(struct change_request *request, const struct expression *where,
                   struct error *error);

/* The purge that a person asks for: all at once, but in steps that hold nobody up. */

struct purge_order {
    struct retention retention;
    const char *archive; /* where to keep what is purged, or NULL */
    const char *note;    /* or NULL */
    bool dry;
    bool trusts_clock;
};

/* Sets how long settled messages are kept from now on. */
bool purge_retain(struct journal *journal, struct retention retention, const char *note,
                  struct error *error);

/*
 * With an archive, nothing is purged until the archive is durable, and then only what it holds. If
 * there is nothing to purge, no archive is written. Fails with STATUS_USAGE if the clock is shifted
 * (SAGABOX_CLOCK), and with STATUS_LATER if it has jumped.
 */
bool purge_run(struct journal *journal, const struct purge_order *order,
               struct purge_totals *totals, struct error *error);

/*
 * Writes a backup, while others may go on writing and purging. Fails with STATUS_MISSING if the box
 * has nothing in it.
 */
bool backup_write(struct journal *journal, const char *path, struct error *error);

/* For one pass over a backup. Either function may be NULL. */
struct backup_reader {
    bool (*rows)(void *context, int64_t format, struct span part, struct error *error);
    /* The next bytes of a blob, perhaps none. Numbers start at 1, and none is skipped. */
    bool (*blob)(void *context, int64_t number, struct span bytes, struct error *error);
    void *context;
};

/* Reads a backup. What the reader was given can be trusted only if this succeeds. */
bool restore_read(const char *path, const struct backup_reader *reader, struct error *error);

/*
 * Restoring a backup. All of it is checked before the box is touched, and its rows go in by one
 * commit, so a restore that is killed leaves an empty box and can be run again.
 *
 * A backup that is damaged, cut short or of a newer format fails with STATUS_MALFORMED, and a box
 * that is not empty with STATUS_ATTENTION.
 */

/* Changes nothing. The journal may be that of a missing box. */
bool restore_check(struct journal *journal, const char *path, struct error *error);

/* Call it once restore_check has succeeded. The note may be NULL. */
bool restore_run(struct journal *journal, const char *path, const char *note, struct error *error);
