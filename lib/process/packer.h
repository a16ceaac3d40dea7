/*
 * Writes a zip or a tar through the helper program `pack`, so that only those who write one load
 * libarchive. Members are streamed, and the calls block. Their order is packer_start, then for
 * each member packer_begin and packer_write, then packer_finish; and always packer_close.
 *
 * The file stays its caller's, who syncs it and gives it its name. After a failure it holds
 * nothing of use. A full disk is STATUS_LATER. SIGPIPE must be ignored, as tool_start leaves it.
 */
#pragma once

#include "process/command.h"

struct packer {
    /* The packer has its own, since a sink calls it from within the loop's supervisor. */
    struct supervisor supervisor;
    struct command helper;
    int input;
    struct buffer unsent;
    int64_t owed; /* bytes of the member at hand */
};

/* The extension that gives a file's name its format, as in ".tar.gz"; else NULL, STATUS_USAGE. */
const char *packer_format(const char *file_name, struct error *error);

/* Fails with STATUS_MALFORMED if a member's name is empty, holds a NUL or could leave a folder. */
bool packer_check_member(struct span name, struct error *error);

/* Writes to `fd`, in the format that `file_name` calls for. */
bool packer_start(struct packer *packer, const char *file_name, int fd, struct error *error);

/* Begins a member, whose name is UTF-8 and whose mtime is `time`. Exactly `size` bytes follow. */
bool packer_begin(struct packer *packer, struct span name, int64_t size, int64_t time,
                  struct error *error);
bool packer_write(struct packer *packer, struct span bytes, struct error *error);

/* packer_begin and packer_write together, for a member that is in memory. */
bool packer_add(struct packer *packer, struct span name, struct span bytes, int64_t time,
                struct error *error);

/* Once this succeeds, the whole archive has been written. */
bool packer_finish(struct packer *packer, struct error *error);
void packer_close(struct packer *packer);

/*
 * An archive that a person has asked for by name. It appears whole and durable or not at all, never
 * takes the place of a file, and like the box is for its owner alone.
 */
struct bundle {
    struct packer packer; /* takes the members */
    const char *folder;

    const char *path;
    char *draft; /* its temporary name, or NULL if it has none until it is whole */
    int fd;
    struct arena arena;
};

/* Fails as bundle_open would, if the name is taken or is not that of an archive. */
bool bundle_check_name(const char *path, struct error *error);

/* Call bundle_close whether or not these succeed. */
bool bundle_open(struct bundle *bundle, const char *path, struct error *error);
bool bundle_finish(struct bundle *bundle, struct error *error);
void bundle_close(struct bundle *bundle);
