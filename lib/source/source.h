/*
 * A source is where mbox-put's inputs come from. To add one, write a `struct source_type` and list
 * it in source.c. The loop then calls it for one batch at a time:
 *
 *     take          reads what is ready into the intake's parcel, with no lock
 *     store         records, in the commit that publishes the parcel, that the batch was taken
 *     acknowledge   tells the other side, once that commit is durable
 *
 * A source never waits for new input. It says by source_rest when it wants to look again, and the
 * loop does the waiting, takes the signals, and reconnects to the box.
 */
#pragma once

#include "intake/intake.h"
#include "journal/name.h"
#include "loop/loop.h"
#include "source/suspects.h"

struct call;
struct source;

/* The options that choose a source, and those that all which can be followed share. */
struct source_options {
    const char *spool;
    const char *from;
    bool follow;
    int64_t duration;
    int64_t poll;
    struct words files; /* the operands */
};

struct source_type {
    const char *chosen_by; /* the option, as errors name it; NULL for the operands */
    bool (*is_chosen)(const struct source_options *options);
    struct option_group options; /* its own, if it has any. Two types may share a table */
    const char *options_need;    /* what to tell a user who gives them to another source */
    size_t size;                 /* of `source->own` */
    bool polls;                  /* it looks every --poll, and a follower sits out its outages */

    /* Optional. Checks the options, touching nothing. It may set source->plan. */
    bool (*compile)(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error);
    /* `own` is zeroed. After any failure the source is closed, and may be opened again. */
    bool (*open)(struct source *source, struct error *error);
    bool (*take)(struct source *source, struct error *error);
    /* Optional; it runs if `take` has set `stores`. False calls the commit off. */
    bool (*store)(struct source *source);
    /* Optional. It follows every `take`, whether or not there was anything to commit. */
    bool (*acknowledge)(struct source *source, bool called_off, struct error *error);
    void (*close)(struct source *source);
};

struct source {
    struct producer producer;
    struct source_options options;
    const struct source_type *type;
    const void *plan; /* what the type has compiled */
    void *own;        /* the type's state, or NULL while it is closed */
    struct intake *intake;
    int64_t deadline; /* of --for, by clock_steady */
    struct watch watch;
    bool is_down;
    bool is_unmounted; /* the failure at hand is an outage, though the type does not poll */
    uint64_t *complaints;
    size_t complaint_count;
    struct suspects suspects;
    bool has_put_off;    /* this look has passed over a suspect */
    bool takes_suspects; /* this look follows such a one, and is for the suspects alone */

    /* These last for one batch. */
    struct arena arena;
    bool stores;
    struct name *names;
    size_t name_count;
};

/* For mbox-put: appends the option tables of all sources to `groups`, which ends in a zeroed one.
 */
void source_add_options(struct source *source, struct option_group *groups);
/* Chooses the type and checks the options. Fails with STATUS_USAGE or STATUS_MALFORMED. */
bool source_compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error);
/* Makes it the producer of the intake's loop, for one loop_run. */
void source_join(struct source *source, struct intake *intake);
void source_release(struct source *source);

/* The rest is for the types. */

/* Tells one version of a file from another, and from other files. */
uint64_t source_identify(const struct source *source, const char *name, int64_t size,
                         int64_t modified);
/* The most inputs that this batch may have. */
size_t source_batch_size(struct source *source, size_t usual);
/* Whether this is an input's turn. If not, the type leaves it where it is. See suspects.h. */
bool source_admits(struct source *source, uint64_t identity);
/* As input_read, for an input that was admitted. One that has killed too many runs is suspended. */
bool source_read(struct source *source, struct input *input, uint64_t identity,
                 struct error *error);

/* Has the batch's commit store this name. */
void source_remember(struct source *source, struct name name);
/* Takes no more until a time by clock_steady, or until `fd` is readable, unless that is -1. */
void source_rest(struct source *source, int64_t until, int fd);
/* All that was there has been taken: a follower rests as above, and any other run ends. */
void source_end_look(struct source *source, int64_t until, int fd);
/* The same, for a type that polls. */
void source_end_poll(struct source *source);
/* Whether the run has been signalled, or has had its time. */
bool source_is_over(const struct source *source);
/* As intake_complain, but a run says each thing only once. */
PRINTF(3, 4)
void source_complain(struct source *source, enum status status, const char *format, ...);
/* Makes this the only run with the lease on `subject`, for as long as it lives, unless another live
 * one is. */
bool source_lease(struct source *source, struct span subject, bool *held, struct error *error);

/* A helper's calls have this as their `ended`, with a size_t that counts them as the context. */
void source_call_ended(void *outstanding);
/* Waits until none is outstanding. A signal cuts them short. */
void source_await(struct source *source, const size_t *outstanding);
/* Fails unless the call has an answer, which may be a refusal. */
bool source_check_call(const struct source *source, const struct call *call, struct error *error);
/* Makes this process an owner, with a scratch file for what its helpers fetch. */
bool source_open_scratch(struct source *source, int *scratch, struct error *error);
