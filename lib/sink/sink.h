/*
 * A sink is where deliveries go: a batch in, an outcome for each out. To add a destination, write
 * a `struct sink_type` and list it in sink.c.
 */
#pragma once

#include "process/helper.h"
#include "publish/settings.h"

struct item {
    const struct message *message;
    int64_t ref;
    int64_t epoch;
    int64_t attempt;
    struct span draft; /* from an earlier outcome, if it is to be finished */
    bool is_asked;     /* a flow's `ask` has sent it, and not a send that only awaits the outcome */
    const struct outcome *outcome; /* a sink leaves alone an item that has one */
    bool doubt;                    /* an earlier attempt may have taken effect */
};

/* Appends the key that is the same on every repeat of a piece of work, and never another's. */
void key_add(struct buffer *to, uint64_t nonce, int64_t ref, int64_t epoch);

struct batch {
    const struct sink *sink;
    struct supervisor *supervisor;
    struct item *items;
    size_t count;
    bool wants_response;
    bool ended;              /* every item has its outcome */
    struct command *command; /* if it runs one, in the arena */
    struct arena arena;      /* for outcomes too */
};

/* Ends a batch. Items with no outcome get this one, which must last as long as the batch. */
void batch_end(struct batch *batch, const struct outcome *outcome);
PRINTF(3, 4)
struct outcome *batch_outcome(struct batch *batch, enum outcome_kind kind, const char *format, ...);

/*
 * Returns the outcome for an error that came before anything was sent. STATUS_ATTENTION means that
 * the message is bad. STATUS_MISSING and STATUS_USAGE mean that the port needs mending.
 */
struct outcome *batch_refusal(struct batch *batch, const struct error *error);

/* An item's key, as key_add gives it. */
struct span batch_key(struct batch *batch, const struct item *item);

/*
 * Gives an item as a body in the sink's framing. Set *fd to -1 first. If the framing needed a
 * temporary file, *fd is then its descriptor, which the caller closes.
 */
bool batch_body(struct batch *batch, const struct item *item, struct body *body, int *fd,
                struct error *error);

enum framing {
    FRAMING_BODY,     /* byte for byte */
    FRAMING_LINE,     /* a body on a line */
    FRAMING_ENVELOPE, /* an envelope, with a receipt if the sink leases */
};

struct sink {
    const struct sink_type *type;
    const char *target; /* the destination, less its scheme */
    const char *directory;
    struct policy policy;
    enum framing framing;
    size_t batch; /* the most items in one batch */

    /* For mbox-sub's own sinks. */
    const char *const *argv;
    bool batched;     /* even a single item is passed as a batch */
    bool as_argument; /* the body follows `argv`, and stdin is empty */
    bool leases;
    enum command_output output;
    struct worker *worker; /* the worker that stands in for `argv`, or NULL */

    void *compiled; /* the type's own struct, which its options are read into */
};

struct sink_type {
    const char *scheme;
    const struct option_row *options[2]; /* its own tables, which other types may share */
    size_t size;                         /* of the struct that `options` fill */
    const struct helper_kind *helper;    /* the helper that the sink needs, or NULL */
    size_t batch;
    bool exactly_once;   /* it can always tell whether an attempt happened */
    bool keyed;          /* it can tell whether an attempt happened only by repeating it */
    bool streams_bodies; /* its batches are too large for their bodies to be in memory */
    bool runs_command;   /* it runs a command of the user's, which may kill the runner */
    bool is_path;        /* its target names files on one host */

    /* Optional. Checks the target, touching nothing, and compiles it into the arena. */
    bool (*open)(struct sink *sink, struct arena *arena, struct error *error);
    /*
     * Optional. Called for the sink's options when they are newly given, perhaps with no
     * destination. Resolves their paths against `directory`, and refuses what must not be stored.
     */
    bool (*admit)(void *values, const char *directory, struct arena *arena, struct error *error);
    /* Optional. Makes what a new port needs, and gives the target with its paths fixed. */
    const char *(*declare)(const struct sink *sink, struct arena *arena, struct error *error);
    /* Optional. Checks that it has all it needs, once a port's settings are complete. */
    bool (*check)(const struct sink *sink, struct journal *journal, struct error *error);
    /* Ends the batch, now or from the supervisor's events. */
    void (*start)(struct batch *batch);
    /* Optional. Called once the outcomes are durable. */
    void (*clean_up)(struct batch *batch);
};

extern const struct sink_type exec_sink, file_sink, stdout_sink, worker_sink;

/* NULL if there is none with its scheme, or `destination` is NULL. */
const struct sink_type *sink_type_of(const char *destination);

/* For a port's destination or its backup. Fails with STATUS_USAGE or STATUS_MALFORMED. */
bool sink_open(struct sink *sink, const struct settings *settings, bool backup, struct arena *arena,
               struct error *error);

enum { SINK_MOST_GROUPS = 8 };

/* Fills in a group for each table of options that some sink takes, for a parser to set. */
void sinks_list_options(struct option_group groups[SINK_MOST_GROUPS], struct arena *arena);

/* Puts what was set in those groups, which end with a zeroed one, into a port's settings. */
void sinks_keep_options(const struct option_group *groups, struct port *port, struct arena *arena);

/* Lets each kind of sink admit the options that are given for it. */
bool sinks_admit_options(struct port *port, const char *directory, struct arena *arena,
                         struct error *error);

/*
 * sinks_check_given checks the destinations in settings that are given together. sinks_check_whole
 * checks those in a port's complete settings.
 */
bool sinks_check_given(const struct settings *settings, struct error *error);
bool sinks_check_whole(const struct settings *settings, struct journal *journal,
                       struct error *error);

/* A sink that can only finish what one with this scheme has drafted; or NULL. */
const struct sink *sink_finisher(struct span scheme);

/* Appends an item in a framing. Whenever `to` grows large, it is emptied into `fd`. */
bool item_add(const struct item *item, enum framing framing, const char *box, struct span receipt,
              struct buffer *to, int fd, struct error *error);

/* Writes those of `count` items that have no outcome, in the sink's framing. */
bool batch_write(struct batch *batch, const struct item *items, size_t count, int fd,
                 struct error *error);
