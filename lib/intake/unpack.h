/*
 * The stage of --unpack: an archive's entries, as the helper program reads them. It is sound only
 * once FRAME_END has come. The limits `unpacked` and `members` count what is passed over too.
 */
#pragma once

#include "format/stream.h"
#include "intake/child.h"
#include "intake/frame.h"

struct unpacking {
    struct stream stream; /* the bytes of the entry at hand */
    enum frame_kind entry;
    const char *name; /* until the next entry; NULL for compressed data that has no name */

    /* The rest is its own. */
    struct child child;
    struct file_stream frames;
    const char *file_name;
    struct buffer name_text;
    int64_t entries, unpacked;
};

/* `fd` is a regular file, at its start. If this succeeds, the caller calls unpack_close. */
bool unpack_start(struct unpacking *archive, int fd, const char *file_name, struct error *error);
void unpack_close(struct unpacking *archive);

/* Goes to the next entry, or to the end. All of the last one must have been read, or skipped. */
bool unpack_next(struct unpacking *archive, struct error *error);
bool unpack_skip(struct unpacking *archive, struct error *error);
