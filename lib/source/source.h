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

/* The options that choose a source, and those shared by all the sources that can be followed. */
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
    struct option_group options; /* the type's own, if any; two types may share a table */
    const char *options_need;    /* what to tell a user who gives them to another source */
    size_t size;                 /* of `source->own` */
    bool polls; /* it looks every --poll, and with --follow the run waits out its outages */

    /* Optional. Checks the options, touching nothing. It may set source->plan. */
    bool (*compile)(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error);
    /*
     * `source->own` is zeroed when this is called. After any failure the source is closed, and may
     * be opened again.
     */
    bool (*open)(struct source *source, struct error *error);
    bool (*take)(struct source *source, struct error *error);
    /*
     * Optional. Called in the commit, if `take` has set `stores`. Returning false calls the commit
     * off.
     */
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
    /* The current failure is a lost mount, which is an outage even if the type does not poll. */
    bool is_unmounted;
    uint64_t *complaints;
    size_t complaint_count;
    struct suspects suspects;
    bool has_put_off; /* this look has passed over a suspect */
    /* The previous look passed over a suspect, so this one takes only suspects. */
    bool takes_suspects;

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
/* Makes the source the producer of the intake's loop, for one loop_run. */
void source_join(struct source *source, struct intake *intake);
void source_release(struct source *source);

/*
 * The rest is for the source types to call. A "look" is one pass over all that a source has, and
 * may take many batches.
 */

/*
 * Returns a digest that tells this version of a file from its other versions and from other files.
 */
uint64_t source_identify(const struct source *source, const char *name, int64_t size,
                         int64_t modified);
/* The most inputs that this batch may have. */
size_t source_batch_size(struct source *source, size_t usual);
/*
 * Whether an input may be read in this batch. If not, the source type leaves it where it is. See
 * suspects.h.
 */
bool source_admits(struct source *source, uint64_t identity);
/*
 * Like input_read, for an input that source_admits has allowed. An input that has killed too many
 * runs is suspended unread.
 */
bool source_read(struct source *source, struct input *input, uint64_t identity,
                 struct error *error);

/* Has the batch's commit store this name. */
void source_remember(struct source *source, struct name name);
/* Takes no more until a time by clock_steady, or until `fd` is readable, unless that is -1. */
void source_rest(struct source *source, int64_t until, int fd);
/*
 * Ends a look, once all that was there has been taken. With --follow the run rests, as in
 * source_rest. Any other run ends. If suspects were passed over, another look takes them first.
 */
void source_end_look(struct source *source, int64_t until, int fd);
/* Like source_end_look, for a type that polls: the rest lasts until the next poll. */
void source_end_poll(struct source *source);
/* Whether the run has had a stop signal, or the time of --for is up. */
bool source_is_over(const struct source *source);
/* As intake_complain, but a run says each thing only once. */
PRINTF(3, 4)
void source_complain(struct source *source, enum status status, const char *format, ...);
/*
 * Takes the lease on `subject`, unless another live run holds it, and sets *held to say which. A
 * run keeps a lease for as long as it lives.
 */
bool source_lease(struct source *source, struct span subject, bool *held, struct error *error);

/*
 * Use this as the `ended` of a helper's call. The context is a size_t that counts the calls
 * outstanding.
 */
void source_call_ended(void *outstanding);
/* Waits until no call is outstanding. A stop signal cuts the calls short. */
void source_await(struct source *source, const size_t *outstanding);
/* Fails unless the call has an answer, which may be a refusal. */
bool source_check_call(const struct source *source, const struct call *call, struct error *error);
/* Makes this process an owner, with a scratch file for what its helpers fetch. */
bool source_open_scratch(struct source *source, int *scratch, struct error *error);
