/*
 * Files are delivered exactly once, in two attempts. The first writes and syncs a hidden draft, and
 * the box records that. The second renames it. So a recorded draft that is gone was delivered,
 * whether or not its reader has since taken the file away. draft.c makes the first
 * attempt; file.c, or sftp.c, makes the second.
 *
 * All results live in the batch's arena.
 */
#pragma once

#include "expr/expression.h"
#include "journal/work.h"
#include "sink/sink.h"

#include <sys/stat.h>

/* Files whose names start with this are ours: the port's drafts, and a spool's claims. */
#define FILENAME_OWN_PREFIX ".sagabox"

/* The names of delivered files. Message data can choose one only within the port's directory. */
struct filename {
    const char *directory; /* the template's text up to the last / before an expression */
    const struct template_piece *rest;
    bool overwrite;
};

/* For a sink whose compiled form begins with a filename. */
extern const struct option_row filename_options[];

bool filename_compile(const char *template, struct filename *filename, struct arena *arena,
                      struct error *error);

/* A template with a relative path put under `base`. */
const char *filename_fix(const char *template, const char *base, struct arena *arena);

/* A path relative to the directory. A template that ends in / gets `usual` after it. */
bool filename_fill(const struct filename *filename, const struct message *message,
                   const char *usual, struct buffer *path, struct error *error);

/* All that finishing needs, so that it does not matter if the port has changed meanwhile. */
struct file_draft {
    const char *directory;
    int64_t identity; /* of the directory, by draft_identify */
    const char *name; /* the hidden one */
    const char *path;
    bool overwrite;
    bool shared; /* it holds several messages, so no one of them may give it up */
};

/* Fills in all but the identity. A usual name gets `ending`, or if that is NULL its format's. */
bool draft_name(struct batch *batch, const struct item *item, const struct filename *filename,
                const char *ending, struct file_draft *draft, struct error *error);

/* The outcome that records a draft, and what a later attempt reads from it. */
struct outcome *draft_outcome(struct batch *batch, const struct file_draft *draft);
void draft_unpack(struct span packed, struct file_draft *draft, struct arena *arena);

/* The outcome for errno. With an empty name, it is the directory that has failed. */
struct outcome *draft_failure(struct batch *batch, const char *directory, const char *name);
struct outcome *draft_name_is_taken(struct batch *batch, const struct file_draft *draft);

/*
 * NULL, unless the file system that the port's directory was declared on is no longer mounted. It
 * is asked once the directory is open.
 */
struct outcome *draft_check_mount(struct batch *batch, const char *directory);

/* Makes an empty draft in an open directory, and opens it. Else -1, with errno. */
int draft_create(const struct file_draft *draft, int directory);

/* A draft that is written a little at a time from the supervisor's events, so that no port waits.
 */
struct draft_writer {
    /* The caller sets these. */
    struct batch *batch;
    struct file_draft draft;
    /* Writes about DRAFT_STEP more to `fd`. */
    bool (*more)(struct draft_writer *writer, int fd, bool *done, struct error *error);
    /* By now the draft and its directory are synced, or it is gone. draft_write may call it. */
    void (*ended)(struct draft_writer *writer, const struct outcome *outcome);

    int directory;
    struct watch file;
};

enum { DRAFT_STEP = 1 << 20 };

void draft_write(struct draft_writer *writer);

/* What tells a directory from another at the same path, on this host or any other. */
int64_t draft_identify(const struct journal *journal, const struct stat *directory);

/*
 * The drafts of deliveries that a person has given up or replaced. One may go only after the commit
 * that forgets it, since until then its absence would mean that it was delivered. A zeroed one is
 * empty.
 */
struct leftovers {
    struct buffer paths;     /* packed, each after whether this host can remove it */
    struct buffer last_seen; /* a draft, which those next to it may share */
};

/*
 * In the transaction that has acted on some work, of which this is an earlier copy. Deliveries that
 * share its draft are made to start over, so that it does not go out with them.
 */
void leftovers_add(struct leftovers *leftovers, struct journal *journal, const struct work *before);

/* If that was committed, removes the drafts, and tells of any that it cannot. Leaves it empty. */
void leftovers_end(struct leftovers *leftovers, bool committed);
