/*
 * The archive of a purge, which needs no sagabox to be read. Its members are JSON Lines:
 * messages/N.jsonl has envelopes, and trail/N.jsonl what happened to them.
 */
#pragma once

#include "journal/chunk.h"
#include "process/packer.h"

/* Lines that are not yet a member, whose size must be known first. */
struct sheet {
    const char *folder;
    int fd;
    struct buffer unwritten;
    int64_t members;
};

struct purge_archive {
    struct journal *journal;
    struct bundle bundle;
    struct sheet messages, trail;
};

/* Call purge_archive_close whether or not these succeed. */
bool purge_archive_open(struct purge_archive *archive, struct journal *journal, const char *path,
                        struct error *error);
bool purge_archive_add(struct purge_archive *archive, const struct chunk *chunk,
                       struct error *error);
bool purge_archive_finish(struct purge_archive *archive, struct error *error);
void purge_archive_close(struct purge_archive *archive);
