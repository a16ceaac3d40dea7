/* A remote spool: remote_ask.c asks the server, remote_look.c looks, remote_claims.c claims. */
#pragma once

#include "client/remote.h"
#include "source/source.h"

/* A file as it was last seen. */
struct sighting {
    const char *name; /* relative to the spool */
    int64_t modified, size;
    int64_t since; /* when it was first seen like this, by clock_steady */
};

static inline bool sightings_agree(const struct sighting *a, const struct sighting *b)
{
    return a->modified == b->modified && a->size == b->size;
}

enum source_answer {
    ANSWER_DONE,
    ANSWER_MISSING,
    ANSWER_EXISTS,
    ANSWER_REFUSED, /* the error has the cause alone */
    ANSWER_NONE,    /* the error ends this look */
};

/* Makes one call, and waits for it. `output`, if not NULL, lasts as long as the batch. */
enum source_answer source_ask(struct source *source, struct remote_errand errand,
                              struct span *output, struct error *error);

/* Fills in the time and size of file->name. */
enum source_answer source_stamp(struct source *source, struct sighting *file, struct error *error);

/*
 * Reads a file, which is now at `path`, into the intake's parcel. ANSWER_REFUSED if it was not
 * taken: it has changed, as *file then shows, or else stderr has been told why.
 */
enum source_answer source_read(struct source *source, struct sighting *file, const char *path,
                               struct error *error);

/* Claims, commits and removes some files; and does the rest for those that a run left claimed. */
bool source_claim(struct source *source, const struct sighting *files, size_t count,
                  struct error *error);
bool source_recover(struct source *source, struct error *error);
