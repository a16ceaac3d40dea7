/* A directory on an SFTP server, as ports and spools reach it: through the helper `sftp`. */
#pragma once

#include "process/helper.h"

extern const struct helper_kind sftp_helper;

/* One call may have several requests, if their action is one of the first five. */
enum remote_action {
    REMOTE_PUT,          /* writes and syncs `name`, unless its later name `new_name` is taken */
    REMOTE_MOVE,         /* renames `name`, making the folders of `new_name` */
    REMOTE_DELIVER,      /* the same, and syncs the folders */
    REMOTE_REMOVE,       /* `name` */
    REMOTE_SYNC,         /* the folder that `name` is in, if the server can */
    REMOTE_PUT_IN_PLACE, /* writes `new_name`. The call is OUTCOME_UNKNOWN if it is cut short */
    REMOTE_MAKE_FOLDER,  /* `name`, unless it is there */
    REMOTE_GET,          /* copies `name` into the file `fd` */
    REMOTE_LIST,         /* gives the entries of the folder `name`, for remote_take_entry */
    REMOTE_STAMP,        /* gives the mtime and size of `name`, packed */
};

enum { REMOTE_MOST_REQUESTS = 64, REMOTE_MOST_BYTES = 64 << 10 };

struct remote_request {
    enum remote_action action;
    const char *name, *new_name; /* relative to the directory, unless they start with / */
    bool overwrite;
    /*
     * The bytes to put; more than REMOTE_MOST_BYTES go as the attachment of a call with one
     * request.
     */
    struct span bytes;
    int fd;
    int64_t timeout;
};

/* A call that is OUTCOME_OK has one of these for each request. */
enum remote_result {
    REMOTE_DONE,
    REMOTE_MISSING, /* `name` is missing, though the directory is there */
    REMOTE_EXISTS,  /* `new_name` exists */
    REMOTE_REFUSED,
    REMOTE_NO_RENAME, /* it was refused, and neither name explains that */
    REMOTE_UNAVAILABLE,
    REMOTE_DOUBT, /* the server's side may have taken what was put, or a part of it */
};

#define REMOTE_DRAFT_TAKEN                                                                         \
    "its hidden draft was gone before it could be renamed, so the server may have taken it; for "  \
    "a server that takes each upload, give --in-place"

/* Checks what comes before the path of an sftp:// URL, touching nothing, and gives the path. */
const char *remote_check(const char *url, struct error *error);

/*
 * `directory` is a URL that ends in /, with no secret filled in. The caller has set the call's key,
 * arena, `ended` and any attachment. The action and the time-out are the first request's. Fails,
 * with no call made, if a secret is not set.
 */
bool remote_call(struct supervisor *supervisor, const char *directory,
                 const struct remote_request *requests, size_t count, struct call *call,
                 struct error *error);

/* Reads the next result from a call's output. *text is what the request gives, or why it failed. */
enum remote_result remote_take_result(struct unpacker *output, struct span *text);

struct remote_entry {
    char kind;              /* as in ls -l */
    int64_t modified, size; /* -1 if the server does not say */
    struct span name;
};

static inline struct remote_entry remote_take_entry(struct unpacker *listing)
{
    struct remote_entry entry = {.kind = (char)unpack_number(listing)};

    entry.modified = unpack_number(listing);
    entry.size = unpack_number(listing);
    entry.name = unpack_span(listing);
    return entry;
}
