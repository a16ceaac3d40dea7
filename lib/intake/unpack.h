/*
 * The stage of --unpack: an archive's entries, as the helper program `unpack` reads them. The
 * archive is known to be sound only once UNPACK_END has come. The limits `unpacked` and `members`
 * also count the entries that are skipped.
 *
 * The helper reads the archive from its stdin. For each entry it sends an item (a byte for the
 * kind, then the name), and then the entry's data. An empty packet ends the data, once the helper
 * has checked it. Last comes a reply, which is OUTCOME_BAD for damage.
 */
#pragma once

#include "format/stream.h"
#include "process/command.h"

enum unpack_entry {
    UNPACK_MEMBER,  /* a file */
    UNPACK_SPECIAL, /* a link or a device, which has no bytes of its own */
    UNPACK_FOLDER,
    /* Nothing follows these two. */
    UNPACK_END, /* all of it was sound */
    /* The file is an xlsx or the like, and is not unpacked; always the first entry. */
    UNPACK_DOCUMENT,
};

struct unpacking {
    struct stream stream; /* the bytes of the entry at hand */
    enum unpack_entry entry;
    const char *name; /* until the next entry; NULL for compressed data that has no name */

    /* The rest is private to unpack.c. */
    struct command helper;
    struct buffer packets, name_text;
    struct span unread;
    const char *file_name;
    int64_t entries, unpacked;
};

/* `fd` is a regular file, at its start. If this succeeds, the caller calls unpack_close. */
bool unpack_start(struct unpacking *archive, struct supervisor *supervisor, int fd,
                  const char *file_name, struct error *error);
void unpack_close(struct unpacking *archive);

/* Goes to the next entry, or to the end. All of the last one must have been read, or skipped. */
bool unpack_next(struct unpacking *archive, struct error *error);
bool unpack_skip(struct unpacking *archive, struct error *error);
