/*
 * Files are delivered exactly once, in two attempts. The first writes and syncs a hidden draft, and
 * the box records that. The second renames it. So if the box has recorded a draft and that draft is
 * gone, the file was delivered, whether or not its reader has since taken it away. draft.c makes
 * the first attempt; file.c, or sftp.c, makes the second.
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

/*
 * Fills in the template for a message, giving a path relative to the directory. If the template
 * ends in /, the name `usual` is appended.
 */
bool filename_fill(const struct filename *filename, const struct message *message,
                   const char *usual, struct buffer *path, struct error *error);

/* All that the second attempt needs, so that it still works if the port's settings have changed. */
struct file_draft {
    const char *directory;
    int64_t identity; /* of the directory, by draft_identify */
    const char *name; /* the draft's hidden name */
    const char *path;
    bool overwrite;
    bool shared; /* the draft holds several messages, so the failure of one must not discard it */
};

/*
 * Fills in all of `draft` but its identity. If the template gives no file name, the default name
 * has the extension `ending`, or that of the message's format if `ending` is NULL.
 */
bool draft_name(struct batch *batch, const struct item *item, const struct filename *filename,
                const char *ending, struct file_draft *draft, struct error *error);

/* The outcome that records a draft, and what a later attempt reads from it. */
struct outcome *draft_outcome(struct batch *batch, const struct file_draft *draft);
void draft_unpack(struct span packed, struct file_draft *draft, struct arena *arena);

/* The outcome for errno. With an empty name, it is the directory that has failed. */
struct outcome *draft_failure(struct batch *batch, const char *directory, const char *name);
struct outcome *draft_name_is_taken(struct batch *batch, const struct file_draft *draft);

/*
 * Returns a failure if the file system that the port's directory was declared on is no longer
 * mounted, and otherwise NULL. Call it after opening the directory.
 */
struct outcome *draft_check_mount(struct batch *batch, const char *directory);

/* Makes an empty draft in an open directory. Returns its descriptor, or -1 with errno set. */
int draft_create(const struct file_draft *draft, int directory);

/* A draft that is written a little at a time from the supervisor's events, so that no port waits.
 */
struct draft_writer {
    /* The caller sets these. */
    struct batch *batch;
    struct file_draft draft;
    /* Writes about DRAFT_STEP more to `fd`. */
    bool (*more)(struct draft_writer *writer, int fd, bool *done, struct error *error);
    /*
     * Called once the draft and its directory are synced, or the draft has been removed after a
     * failure. It may be called before draft_write returns.
     */
    void (*ended)(struct draft_writer *writer, const struct outcome *outcome);

    int directory;
    struct watch file;
};

enum { DRAFT_STEP = 1 << 20 };

void draft_write(struct draft_writer *writer);

/* What tells a directory from another at the same path, on this host or any other. */
int64_t draft_identify(const struct journal *journal, const struct stat *directory);

/*
 * The drafts of deliveries that a person has given up or replaced. A draft may be removed only
 * after the commit that makes the box forget it. Until then, its absence would mean that it was
 * delivered. A zeroed struct is an empty list.
 */
struct leftovers {
    struct buffer paths;     /* packed pairs: whether this host can remove a draft, and its path */
    struct buffer last_seen; /* the last draft added, which neighbouring work may share */
};

/*
 * Call it in the transaction that has acted on some work. `before` is a copy of that work from
 * before the change. Other deliveries that share its draft are made to start over, so that this
 * work's message does not go out with them.
 */
void leftovers_add(struct leftovers *leftovers, struct journal *journal, const struct work *before);

/*
 * If the transaction was committed, removes the drafts and reports any that cannot be removed.
 * Either way, the list is left empty.
 */
void leftovers_end(struct leftovers *leftovers, bool committed);
