/* The checks of an archive's bytes that libarchive does not make. */
#pragma once

#include <archive.h>
#include <zlib.h>

#include "format/filetype.h"
#include "format/stream.h"

#define STRAY_BYTES "there are stray bytes after its end"

/*
 * A file's bytes, decompressed if need be. This checks what libarchive does not: gzip's checksum,
 * and that nothing follows the compressed data.
 */
struct plain {
    struct stream stream;
    int64_t size;        /* how many bytes there have been so far */
    int64_t content_end; /* just after the last byte so far that is not zero */
    struct file_stream file;
    int64_t file_size;
    enum packing packing;
    struct archive *filter;
    z_stream gzip;
    bool inside_gzip;
};

bool plain_open(struct plain *plain, int fd, int64_t size, enum packing packing,
                struct error *error);

/* Reads on to the end, and fails if anything but zeros follows the first `size` bytes. */
bool plain_check_end(struct plain *plain, int64_t size, struct error *error);

/* Fills in libarchive's last error, which is damage unless the system caused it. Returns false. */
bool plain_archive_error(struct archive *archive, struct error *error);

/* How many bytes there are up to the last that is not zero. */
size_t plain_content_size(struct span bytes);

enum { CPIO_HEADER = 110 };

/* Checks the checksums of a cpio archive as its bytes go by. Start with it zeroed. */
struct cpio_sums {
    uint64_t first_wrong; /* the first entry that fails its checksum, from 1; or 0 */

    /* The rest is private to archive_checks.c. */
    char header[CPIO_HEADER];
    uint64_t entries;
    uint64_t offset;          /* within the entry at hand */
    uint64_t data, end, next; /* where its data starts and ends, and where the next one starts */
    uint64_t sum;
    bool over; /* the file is not a cpio with checksums, or the archive has ended */
};

void cpio_sums_feed(struct cpio_sums *sums, struct span bytes);
