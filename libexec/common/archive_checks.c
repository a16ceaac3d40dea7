#include "archive_checks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"

bool plain_archive_error(struct archive *archive, struct error *error)
{
    const char *cause = archive_error_string(archive);
    int number = archive_errno(archive);

    return error_set(error, number == ENOMEM || number == EIO ? STATUS_IO : STATUS_MALFORMED, "%s",
                     cause ? cause : "it is damaged or cut short");
}

size_t plain_content_size(struct span bytes)
{
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes.size;
}

static bool inflate_some(struct plain *plain, struct span from, struct error *error)
{
    struct buffer *to = &plain->stream.buffer;
    z_stream *gzip = &plain->gzip;

    gzip->next_in = (Bytef *)from.data;
    gzip->avail_in = (uInt)from.size;
    gzip->next_out = (Bytef *)buffer_reserve(to, STREAM_BLOCK);
    gzip->avail_out = STREAM_BLOCK;
    int result = inflate(gzip, Z_NO_FLUSH);
    stream_take(&plain->file.stream, from.size - gzip->avail_in);
    to->size += STREAM_BLOCK - gzip->avail_out;
    plain->inside_gzip = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    /*
     * If some output came before a fault, it is passed on first, so that the error can name the
     * member that the fault is in. zlib reports the fault again on the next call.
     */
    if (result == Z_OK || result == Z_STREAM_END || gzip->avail_out < STREAM_BLOCK)
        return true;
    if (result == Z_MEM_ERROR)
        return error_set(error, STATUS_IO, "%s", strerror(ENOMEM));
    return error_set(error, STATUS_MALFORMED, "the gzip data is %s",
                     result == Z_BUF_ERROR ? "cut short" : "corrupt, or fails its checksum");
}

/* One gzip may follow another, and zeros may pad them. */
static bool read_gzip(struct plain *plain, struct error *error)
{
    struct stream *file = &plain->file.stream;

    if (!stream_want(file, 1, error))
        return false;
    struct span from = stream_rest(file);
    if (plain->inside_gzip || span_starts(from, SPAN("\x1F")))
        return inflate_some(plain, from, error);
    plain->stream.ended = from.size == 0;
    stream_take(file, from.size);
    return plain_content_size(from) == 0 || error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

static bool read_filter(struct plain *plain, struct error *error)
{
    struct buffer *to = &plain->stream.buffer;
    la_ssize_t count =
        archive_read_data(plain->filter, buffer_reserve(to, STREAM_BLOCK), STREAM_BLOCK);

    if (count < 0)
        return plain_archive_error(plain->filter, error);
    to->size += (size_t)count;
    plain->stream.ended = count == 0;
    return count > 0 || archive_filter_bytes(plain->filter, -1) >= plain->file_size ||
           error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

static bool read_as_it_is(struct plain *plain, struct error *error)
{
    ssize_t count = file_read_some(plain->file.fd, &plain->stream.buffer, STREAM_BLOCK);

    plain->stream.ended = count == 0;
    return count >= 0 || error_system(error, "cannot read it");
}

static bool read_more(struct stream *stream, struct error *error)
{
    struct plain *plain = (struct plain *)stream;
    size_t before = stream->buffer.size;

    if (!(plain->packing == PACKING_GZIP ? read_gzip
          : plain->filter                ? read_filter
                                         : read_as_it_is)(plain, error))
        return false;
    struct span added = span_after(buffer_span(&stream->buffer), before);
    size_t content = plain_content_size(added);
    if (content > 0)
        plain->content_end = plain->size + (int64_t)content;
    plain->size += (int64_t)added.size;
    return true;
}

/* Filters are enabled by name, since some of the others would run outside programs. */
static bool open_filter(struct plain *plain, int (*support)(struct archive *), struct error *error)
{
    struct archive *filter = plain->filter = archive_read_new();
    struct archive_entry *entry;

    if (support(filter) != ARCHIVE_OK)
        return error_set(error, STATUS_IO, "libarchive was built without this compression");
    archive_read_support_format_raw(filter);
    archive_read_support_format_empty(filter);
    if (archive_read_open_fd(filter, plain->file.fd, STREAM_BLOCK) != ARCHIVE_OK)
        return plain_archive_error(filter, error);
    /* The raw format also accepts data that the filter has not recognized, so check that it has. */
    if (archive_filter_count(filter) < 2)
        return plain_archive_error(filter, error);
    int result = archive_read_next_header(filter, &entry);
    plain->stream.ended = result == ARCHIVE_EOF;
    return result == ARCHIVE_OK || result == ARCHIVE_EOF || plain_archive_error(filter, error);
}

bool plain_open(struct plain *plain, int fd, int64_t size, enum packing packing,
                struct error *error)
{
    *plain = (struct plain){.stream.more = read_more,
                            .file = stream_of_file(fd),
                            .file_size = size,
                            .packing = packing};
    switch (packing) {
    case PACKING_GZIP:
        return inflateInit2(&plain->gzip, 16 + MAX_WBITS) == Z_OK ||
               error_set(error, STATUS_IO, "%s", strerror(ENOMEM));
    case PACKING_BZIP2:
        return open_filter(plain, archive_read_support_filter_bzip2, error);
    case PACKING_XZ:
        return open_filter(plain, archive_read_support_filter_xz, error);
    case PACKING_ZSTD:
        return open_filter(plain, archive_read_support_filter_zstd, error);
    default:
        return true;
    }
}

bool plain_check_end(struct plain *plain, int64_t size, struct error *error)
{
    struct span part;

    while (plain->content_end <= size && !plain->stream.ended)
        if (!stream_next(&plain->stream, &part, error))
            return false;
    return plain->content_end <= size || error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

enum cpio_field { CPIO_MODE = 1, CPIO_FILE_SIZE = 6, CPIO_NAME_SIZE = 11, CPIO_CHECKSUM = 12 };

static uint64_t cpio_number(const struct cpio_sums *sums, enum cpio_field field)
{
    enum { MAGIC = 6, DIGITS = 8, HEX = 16 };
    char digits[DIGITS + 1] = "";

    memcpy(digits, sums->header + MAGIC + (size_t)field * DIGITS, DIGITS);
    return strtoull(digits, NULL, HEX);
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}

void cpio_sums_feed(struct cpio_sums *sums, struct span bytes)
{
    for (size_t i = 0; i < bytes.size && !sums->over; i++) {
        uint64_t at = sums->offset++;
        if (at < CPIO_HEADER)
            sums->header[at] = bytes.data[i];
        else if (at >= sums->data && at < sums->end)
            sums->sum += (unsigned char)bytes.data[i];
        if (sums->offset == CPIO_HEADER) {
            sums->over = !span_starts((struct span){sums->header, CPIO_HEADER}, SPAN("070702"));
            sums->data = padded(CPIO_HEADER + cpio_number(sums, CPIO_NAME_SIZE));
            sums->end = sums->data + cpio_number(sums, CPIO_FILE_SIZE);
            sums->next = padded(sums->end);
            sums->sum = 0;
            sums->entries++;
        }
        if (sums->offset <= CPIO_HEADER)
            continue;
        /* Only a regular file has a checksum. A symbolic link has data, but no checksum. */
        if (sums->offset == sums->end && sums->end > sums->data && sums->first_wrong == 0 &&
            S_ISREG(cpio_number(sums, CPIO_MODE)) &&
            (sums->sum & UINT32_MAX) != cpio_number(sums, CPIO_CHECKSUM))
            sums->first_wrong = sums->entries;
        if (sums->offset == sums->next)
            sums->offset = 0;
    }
}
