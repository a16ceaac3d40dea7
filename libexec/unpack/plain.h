/*
 * A file's bytes, decompressed if need be. It checks what libarchive does not: gzip's checksum, and
 * that nothing follows the compressed data. It lasts until the process ends.
 */
#pragma once

#include "format/magic.h"
#include "format/stream.h"

#include <archive.h>
#include <zlib.h>

#define STRAY_BYTES "there are stray bytes after its end"

struct plain {
    struct stream stream;
    int64_t size;        /* so far */
    int64_t content_end; /* just after the last byte so far that is not zero */

    /* The rest is its own. */
    struct file_stream file;
    int64_t file_size;
    enum packing packing;
    struct archive *filter;
    z_stream gzip;
    bool inside_gzip;
};

/* `fd` is a regular file, at its start. */
bool plain_open(struct plain *plain, int fd, int64_t size, enum packing packing,
                struct error *error);

/* Reads on to the end, and fails if anything but zeros follows the first `size` bytes. */
bool plain_check_end(struct plain *plain, int64_t size, struct error *error);

/* Fills in libarchive's last error, which is damage unless the system caused it. Returns false. */
bool plain_archive_error(struct archive *archive, struct error *error);

/* How many bytes there are up to the last that is not zero. */
size_t plain_content_size(struct span bytes);
