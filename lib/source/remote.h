/* --from sftp://: remote.c asks the server and looks at its files; remote_claims.c claims them. */
#pragma once

#include "client/remote.h"
#include "source/source.h"
#include "source/spool_options.h"

/* A file as it was last seen. */
struct remote_file {
    const char *name; /* relative to the spool */
    int64_t modified, size;
    int64_t since; /* when it was first seen like this, by clock_steady */
};

static inline bool remote_files_agree(const struct remote_file *a, const struct remote_file *b)
{
    return a->modified == b->modified && a->size == b->size;
}

enum remote_answer {
    ANSWER_DONE,
    ANSWER_MISSING,
    ANSWER_EXISTS,
    ANSWER_REFUSED, /* the error holds only the cause, and names no file */
    ANSWER_NONE,    /* there was no answer; the error ends this look at the server */
};

struct remote_spool {
    struct source *source;
    const struct spool_options *options;
    const char *url;
    int scratch;               /* the helper copies a file here */
    struct remote_file *files; /* as the last look found them, oldest first */
    size_t count;
    enum { CLAIMS_UNDECIDED, CLAIMS_IN_FOLDER, CLAIMS_BESIDE } claims_go;

    /* The state of the current look, which is one pass over the server's files. */
    enum { REMOTE_RESTING, REMOTE_RECOVERING, REMOTE_SETTLING, REMOTE_TAKING } stage;
    int64_t recovered; /* the id of the last claim that was looked at */
    int64_t looked;    /* by clock_steady */
    size_t next;
    struct remote_claim *claims; /* of the batch at hand */
    size_t claim_count;
};

/* Makes one call, and waits for it. `output`, if not NULL, lasts as long as the batch. */
enum remote_answer remote_ask(struct remote_spool *spool, struct remote_request request,
                              struct span *output, struct error *error);

/* Fills in the time and size of file->name. */
enum remote_answer remote_stamp(struct remote_spool *spool, struct remote_file *file,
                                struct error *error);

/*
 * Reads a file, which is now at `path`, into the intake's parcel. Returns ANSWER_REFUSED if the
 * file was not taken: it has changed, and *file is then updated; or source_admits has put it off;
 * or there was an error, which has been reported on stderr.
 */
enum remote_answer remote_read(struct remote_spool *spool, struct remote_file *file,
                               const char *path, struct error *error);

/* Claims some files, and reads them. */
bool remote_claim_files(struct remote_spool *spool, const struct remote_file *files, size_t count,
                        struct error *error);
/* Takes over and reads the next file that a dead run has left claimed, if there is one. */
bool remote_recover(struct remote_spool *spool, struct error *error);
/* In a transaction: records how far the batch's claims have come. */
void remote_store_claims(struct remote_spool *spool);
/* After the commit: removes the files that are in the box, and gives the others back. */
bool remote_acknowledge(struct remote_spool *spool, struct error *error);
