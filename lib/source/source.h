/* --from: takes rows from a database, or files from an SFTP server, through a courier. */
#pragma once

#include "client/database.h"
#include "intake/intake.h"
#include "process/courier.h"
#include "source/spool_options.h"

struct source_options {
    const char *from;
    const char *sql;
    const char *after;
    int64_t poll;
};

extern const struct option_row source_option_rows[];

/* What the options come to. It lives in the arena that it was compiled in. */
struct source_plan {
    struct source_options options;
    struct spool_options spool; /* for a remote one, whose directory is its URL */
    struct database database;
    const struct query *query; /* NULL for a remote spool */
    const struct query *after;
    const struct expression *key; /* with `after` */
};

/*
 * Checks the options, touching nothing. With --after, the key is taken out of `intake`, since it is
 * not to outlast the gap that it guards. Fails with STATUS_USAGE or STATUS_MALFORMED.
 */
bool source_compile(struct source_plan *plan, const struct source_options *options,
                    const struct spool_options *spool, struct intake_options *intake,
                    struct arena *arena, struct error *error);

/* Takes what is there; with -f, goes on until a signal. An outage is STATUS_LATER. */
bool source_run(struct intake *intake, const struct source_plan *plan, struct error *error);

/* The rest is for the two kinds of source. */

struct source {
    struct intake *intake;
    const struct source_plan *plan;
    struct supervisor supervisor;
    int scratch;        /* a file that the courier inherits, and fills */
    size_t outstanding; /* calls, each of which has source_call_ended as its `ended` */
    int64_t deadline;   /* by clock_steady */
    struct arena arena; /* for one batch */
    uint64_t *complaints;
    size_t complaint_count;
    struct sighting *sightings; /* the remote files of the last look, by name */
    size_t sighting_count;
};

void source_call_ended(void *source);

/* Waits for the outstanding calls. A signal cuts them short. */
void source_await(struct source *source);

/* Waits that long, unless the run is over first. */
void source_rest(struct source *source, int64_t duration);
bool source_is_over(struct source *source);

/* Fails unless the call has an answer, which may be a refusal. */
bool source_check_call(const struct source *source, const struct call *call, struct error *error);

/* As intake_complain, but a run says each thing only once. */
PRINTF(3, 4)
void source_complain(struct source *source, enum status status, const char *format, ...);

/* Makes this the only run that has `lease`, for as long as it lives, unless another live one is. */
bool source_lease(struct source *source, struct span lease, bool *held, struct error *error);

/* Each takes what is there now. */
bool source_take_rows(struct source *source, struct error *error);
bool source_take_files(struct source *source, struct error *error);
void source_forget_files(struct source *source);
