/* A directory on an SFTP server, as ports and spools reach it: through the helper `sftp`. */
#pragma once

#include "process/helper.h"

extern const struct helper_kind sftp_helper;

enum remote_action {
    REMOTE_PUT,    /* writes `name`, unless `new_name`, which it is to get, is taken */
    REMOTE_MOVE,   /* renames `name`, making the folders of `new_name` */
    REMOTE_REMOVE, /* `name` */
    REMOTE_GET,    /* copies `name` into the file `fd` */
    REMOTE_LIST,   /* a line for each entry of the folder `name`: its kind as in ls -l, and name */
    REMOTE_STAMP,  /* the mtime and size of `name`, with a space between */
};

/* With these as its output, a call that is OUTCOME_OK has done nothing. */
#define REMOTE_MISSING "missing" /* `name` is, though the directory is there */
#define REMOTE_EXISTS "exists"   /* `new_name` does */

struct remote_request {
    enum remote_action action;
    const char *name, *new_name; /* relative to the directory, unless they start with / */
    bool overwrite;
    int fd;
    int64_t timeout;
};

/* Checks what comes before the path of an sftp:// URL, touching nothing, and gives the path. */
const char *remote_check(const char *url, struct error *error);

/*
 * `directory` is a URL that ends in /, with no secret filled in. The caller has set the call's key,
 * arena, `ended` and any attachment. Fails, with no call made, if a secret is not set.
 */
bool remote_call(struct supervisor *supervisor, const char *directory,
                 const struct remote_request *request, struct call *call, struct error *error);

bool remote_answered(const struct call *call, const char *answer);
