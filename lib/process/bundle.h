/*
 * An archive that a person has asked for by name. It appears whole and durable or not at all, never
 * takes the place of a file, and like the box is for its owner alone.
 */
#pragma once

#include "base/memory.h"
#include "process/packer.h"

struct bundle {
    struct packer packer; /* takes the members */
    const char *folder;

    const char *path;
    char *draft; /* NULL where the file can do without a name until it is whole */
    int fd;
    struct arena arena;
};

/* Fails as bundle_open would, if the name is taken or is not that of an archive. */
bool bundle_check_name(const char *path, struct error *error);

/* Call bundle_close whether or not these succeed. */
bool bundle_open(struct bundle *bundle, const char *path, struct error *error);
bool bundle_finish(struct bundle *bundle, struct error *error);
void bundle_close(struct bundle *bundle);
